"""Ask TensorFlow for its version and its flags."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import protocol
else:
    import protocol


def main() -> None:
    sysconfig, versions = protocol.import_tensorflow(
        protocol.request()["light"], "python.platform.sysconfig", "python.framework.versions"
    )
    protocol.finish(
        imported=True,
        version=versions.VERSION,
        cxx11_abi=versions.CXX11_ABI_FLAG,
        compile_flags=sysconfig.get_compile_flags(),
        library_dir=sysconfig.get_lib(),
        is_cuda_build=sysconfig.get_build_info().get("is_cuda_build", False),
    )


if __name__ == "__main__":
    main()
