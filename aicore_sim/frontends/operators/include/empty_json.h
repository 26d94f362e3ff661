// Host code uses nlohmann/json to read GetCompiledJson(), which is empty for an Ascend C kernel. This is that document.
#pragma once

namespace nlohmann {

struct json {
    static json parse(const std::string& text) {
        if (text != "{}") throw std::invalid_argument("reading this JSON needs nlohmann/json in the include path");
        return {};
    }
    bool empty() const { return true; }
    bool contains(const std::string&) const { return false; }
    size_t count(const std::string&) const { return 0; }
    const json& operator[](const std::string&) const { return *this; }
    template <class T>
    T value(const std::string&, T otherwise) const { return otherwise; }
    template <class T>
    T get() const { throw std::out_of_range("the compiled JSON is empty"); }
};

}  // namespace nlohmann
