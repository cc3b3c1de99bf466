// member StatusOr::ValueOrDie: value()
const T& ValueOrDie() const& { return this->value(); }
T& ValueOrDie() & { return this->value(); }
T&& ValueOrDie() && { return std::move(*this).value(); }

// member StatusOr::ConsumeValueOrDie: std::move(result).value()
T ConsumeValueOrDie() { return std::move(*this).value(); }
