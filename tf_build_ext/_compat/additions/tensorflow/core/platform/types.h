// name perftools: stream_executor
namespace stream_executor {}
namespace perftools::gputools {
using namespace ::stream_executor;
}
