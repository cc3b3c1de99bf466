// Runs the case that its argument names, and prints the status and four numbers.
#include <cstdio>
#include <string>

__device__ int table[2] = {10, 20};

__global__ void Set(int* x) { x[threadIdx.x] = 7; }
__global__ void __launch_bounds__(32) Bounded() {}
__global__ void Increment() { ++table[1]; }
__global__ void ReadTable(int* x) { x[threadIdx.x] = table[threadIdx.x]; }
__global__ void AddPrevious(int* x) { x[threadIdx.x] = threadIdx.x ? x[threadIdx.x - 1] + 1 : 1; }
__global__ void LackingInstruction() { asm volatile("pmevent 1;"); }
__global__ void LackingModifier(int* x) { asm("add.sat.s32 %0, %0, 1;" : "+r"(*x)); }
__global__ void LackingCall() { printf("text"); }

__global__ void OverrunShared(int* x) {
  extern __shared__ int shared[];
  shared[threadIdx.x] = 1;
  *x = shared[0];
}

__global__ void MissingLane(int* x) {
  if (threadIdx.x == 0) {
    __syncthreads();
  } else {
    *x = __shfl_sync(3, 1, 0);
  }
}

// The lower half of a warp has a step of its own before the whole warp meets.
__global__ void Cooperate(int* x) {
  __shared__ int sum;
  int value = threadIdx.x;
  if (threadIdx.x == 0) sum = 0;
  __syncthreads();
  if (threadIdx.x % 32 < 16) value = __shfl_xor_sync(0xffff, value, 1);
  value = __shfl_down_sync(~0u, value, 1);
  atomicAdd(&sum, 1);
  const int odd = __popc(__ballot_sync(~0u, value % 2)), count = __syncthreads_count(value > 60);
  if (threadIdx.x == 1) x[0] = value, x[1] = odd, x[2] = count, x[3] = sum;
}

__global__ void Diverge(int* x) {
  if (threadIdx.x == 0) x[0] = __activemask();
  if (threadIdx.x > 0) x[1] = __activemask();
}

__global__ void Round(int* x, float one, float tiny) {
  x[0] = __fadd_ru(one, tiny) > one, x[1] = __fadd_rd(one, -tiny) < one;
  x[2] = __float2int_rn(one * 2.5f), x[3] = __float2int_rz(one * 1e20f);
}

int main(int, char** argv) {
  const std::string name = argv[1];
  int *x, *pinned, host[4] = {};
  cudaStream_t stream, other;
  cudaMalloc(&x, sizeof host);
  cudaMallocHost(&pinned, sizeof host);
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaSetDevice(1);
  cudaStreamCreate(&other);
  if (name == "another GPU's memory") Set<<<1, 4, 0, other>>>(x), cudaStreamSynchronize(other);
  cudaSetDevice(0);

  if (name == "a launch") Set<<<1, 4, 0, stream>>>(x);
  if (name == "cooperation") Cooperate<<<1, 64, 0, stream>>>(x);
  if (name == "rounding") Round<<<1, 1, 0, stream>>>(x, 1, 1e-20f);
  if (name == "a variable") Increment<<<1, 1, 0, stream>>>(), ReadTable<<<1, 2, 0, stream>>>(x);
  if (name == "the default stream") Set<<<1, 4>>>(x);
  if (name == "a kernel that is a loop") AddPrevious<<<1, 4, 0, stream>>>(x);
  if (name == "too many threads") Set<<<1, 2000, 0, stream>>>(x);
  if (name == "more threads than its bounds") Bounded<<<1, 64, 0, stream>>>();
  if (name == "too much shared memory") Set<<<1, 4, 100000, stream>>>(x);
  if (name == "divergence") Diverge<<<1, 3, 0, stream>>>(x);
  if (name == "no blocks") Set<<<0, 4, 0, stream>>>(x);
  if (name == "another GPU's stream") Set<<<1, 4, 0, other>>>(x);
  if (name == "too much memory") cudaMalloc(&pinned, size_t{1} << 40);
  if (name == "pinned memory that changes before its copy") {
    *pinned = 1;
    cudaMemcpyAsync(x, pinned, sizeof(int), cudaMemcpyHostToDevice, stream);
    *pinned = 2;
  }
  if (name == "the host reads a GPU's memory") host[0] = *x;
  if (name == "a host pointer") Set<<<1, 4, 0, stream>>>(host);
  if (name == "a copy the wrong way") cudaMemcpy(pinned, x, 4, cudaMemcpyHostToDevice);
  if (name == "a misaligned address") Set<<<1, 1, 0, stream>>>((int*)((char*)x + 1));
  if (name == "an overrun of shared memory") OverrunShared<<<1, 8, 16, stream>>>(x);
  if (name == "a lane that never comes") MissingLane<<<1, 2, 0, stream>>>(x);
  if (name == "a second free") cudaFree(x), cudaFree(x);
  if (name == "a lacking function") cudaMallocManaged(&x, sizeof host);
  if (name == "a lacking instruction") LackingInstruction<<<1, 1, 0, stream>>>();
  if (name == "a lacking modifier") LackingModifier<<<1, 1, 0, stream>>>(x);
  if (name == "a lacking call") LackingCall<<<1, 1, 0, stream>>>();

  cudaMemcpyAsync(host, x, sizeof host, cudaMemcpyDeviceToHost, stream);
  printf("%s %d %d %d %d", cudaGetErrorName(cudaGetLastError()), host[0], host[1], host[2],
         host[3]);
}
