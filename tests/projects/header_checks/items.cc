// Prints for each body how many elements ForEach's loop gets wrong. No item touches another's, yet
// g++ or clang miscompiles each of them if it is told that the items are independent.
#include <tf_build_ext/op.h>

#include <cstdio>
#include <vector>

constexpr int kCount = 500;
float result[3 * kCount];

void Reset() {
  for (int i = 0; i < 3 * kCount; ++i) result[i] = static_cast<float>(i % 97);
}

template <class Body>
void Compare(Body body) {
  Reset();
  for (volatile int64_t i = 0; i < kCount; i = i + 1) body(i);
  const std::vector<float> expected(result, result + 3 * kCount);
  Reset();
  tfop::detail::BestRangeFunction<Body>()(&body, 0, kCount);
  int wrong = 0;
  for (int i = 0; i < 3 * kCount; ++i) wrong += result[i] != expected[i];
  std::printf("%d\n", wrong);
}

int main() {
  std::vector<float> values;
  std::vector<int> choices;
  for (int i = 0; i < 2 * kCount; ++i) values.push_back(i % 89), choices.push_back(i * 7 / 5 % 4);
  const float* x = values.data();
  const int* k = choices.data();
  float* y = result;
  const float* reused = result;  // as an input is with MayReuse
  Compare([=](int64_t i) {
    const float table[] = {x[i], 2 * x[i], x[i] * x[i], -x[i]};
    y[i] = table[k[i]];
  });
  Compare([=](int64_t i) {
    float slots[4];
    slots[k[i]] = x[i], slots[k[i + 1]] = x[i + 9];
    y[i] = slots[k[i]];
  });
  Compare([=, first = k[0]](int64_t i) { y[2 * i] = x[i], y[2 * i + 1] = y[2 * i + first] + 1; });
  Compare([=](int64_t i) { y[2 * i] = x[i], y[2 * i + 1] = reused[2 * i] + 1; });
}
