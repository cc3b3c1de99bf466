// An OpKernel that follows its op's route. TensorFlow keeps kernels, so each call has to look.
#pragma once

#include <string>

#include "op_kernel.h"
#include "routes.h"

TFOP_BEGIN_DETAIL

class ReloadableKernel {
 public:
  template <bool kOnGpu>
  TFOP_COLD static void* Create(tf::OpKernelConstruction* construction) {
    return CreateKernel(construction, [](std::string_view node_def) -> void* {
      return new ReloadableKernel(node_def, kOnGpu);
    });
  }

  static void Run(void* kernel, tf::OpKernelContext* context) noexcept {
    try {
      Compute(&static_cast<ReloadableKernel*>(kernel)->Current(), context);
    } catch (...) {
      const tf::Owned<tf::Status> status(tf::api.NewStatus(), tf::api.DeleteStatus);
      tf::api.OpKernelContext_Failure(context, WithCurrentFailure(status));
    }
  }

  TFOP_COLD static void Delete(void* kernel) { delete static_cast<ReloadableKernel*>(kernel); }

 private:
  // An earlier one stays, because another thread may still be running it.
  struct Version {
    BoundKernel bound;
    Version* next;
  };

  TFOP_COLD ReloadableKernel(std::string_view node_def, bool on_gpu)
      : node_def_(node_def), on_gpu_(on_gpu), route_(*Route::Find(OpNameIn(node_def))) {
    Current();
  }

  TFOP_COLD ~ReloadableKernel() {
    while (Version* version = versions_) {
      versions_ = version->next;
      delete version;
    }
  }

  BoundKernel& Current() {
    const Op& op = *route_.op;
    const Locked locked(monitor_);
    for (Version* version = versions_; version; version = version->next) {
      if (&version->bound.node.op == &op) return version->bound;
    }
    versions_ = new Version{BoundKernel(op, {ReadNodeDef, node_def_}, on_gpu_), versions_};
    return versions_->bound;
  }

  const std::string node_def_;
  const bool on_gpu_;
  const Route& route_;
  Monitor monitor_;
  Version* versions_ = nullptr;
};

TFOP_END_DETAIL
