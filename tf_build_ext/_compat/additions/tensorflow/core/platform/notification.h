// name tensorflow::Notification: absl::Notification
#include "absl/synchronization/notification.h"
namespace tensorflow {
using ::absl::Notification;
}

// name tensorflow::WaitForNotificationWithTimeout: absl::Notification's method of that name
#include "absl/time/time.h"
namespace tensorflow {
inline bool WaitForNotificationWithTimeout(Notification* event, int64_t microseconds) {
  return event->WaitForNotificationWithTimeout(absl::Microseconds(microseconds));
}
}  // namespace tensorflow
