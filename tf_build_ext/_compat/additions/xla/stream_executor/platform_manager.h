// name stream_executor::MultiPlatformManager: stream_executor::PlatformManager
namespace stream_executor {
using MultiPlatformManager = PlatformManager;
}
