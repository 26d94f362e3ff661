// Tiling structs that are declared field by field. The kernel's twin of each is generated from what they record.
#pragma once
#include <string>
#include <vector>

namespace optiling {

class TilingDef {
public:
    struct Field {
        const char *type, *name;
        size_t count;  // of an array, or else 0
        bool is_tiling_def;
        size_t member, offset, size;  // where it is in this object, and in the saved bytes
    };

    size_t GetDataSize() const { return (aicore_end + 7) / 8 * 8; }
    const char* GetTilingClassName() const { return aicore_name; }
    void SaveToBuffer(void* buffer, size_t capacity) const;
    void SetDataPtr(void* buffer) { aicore_buffer = buffer, aicore_changed(); }

    const char* aicore_name;
    std::vector<Field> aicore_fields;

protected:
    explicit TilingDef(const char* name) : aicore_name(name) {}
    bool aicore_declare(const char* type, const char* name, size_t count, const void* member, size_t size);
    bool aicore_nest(const char* type, const char* name, const TilingDef* member);
    bool aicore_nest(const char* type, const char* name, const void* record, size_t size);
    template <class Record, class = std::enable_if_t<!std::is_base_of_v<TilingDef, Record>>>
    bool aicore_nest(const char* type, const char* name, const Record* record) {  // one of the library's
        return aicore_nest(type, name, record, sizeof *record);
    }
    void aicore_changed() const {
        if (aicore_buffer) SaveToBuffer(aicore_buffer, GetDataSize());
    }

private:
    size_t aicore_end = 0;
    void* aicore_buffer = nullptr;
};

// `user` is an operator's type, with _<key> after it if the struct serves one tiling key.
bool aicore_register_struct(const char* user, const TilingDef* example);

}  // namespace optiling

// The kernel may spell a type in another way than the host can, so it is told the plain name.
namespace aicore_host {
template <class T>
constexpr const char* plain_type() {
    constexpr const char* integers[][2] = {
        {"uint8_t", "int8_t"}, {"uint16_t", "int16_t"}, {"uint32_t", "int32_t"}, {"uint64_t", "int64_t"}};
    if (std::is_same_v<T, bool>) return "bool";
    if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? "float" : "double";
    return integers[__builtin_ctz(sizeof(T))][std::is_signed_v<T>];
}
}  // namespace aicore_host

#define BEGIN_TILING_DATA_DEF(Name)             \
    class Name : public ::optiling::TilingDef { \
    public:                                     \
        Name() : TilingDef(#Name) {}            \
        explicit Name(void* buffer) : Name() { SetDataPtr(buffer); }
#define TILING_DATA_FIELD_DEF(Type, name)                             \
    void set_##name(Type value) { name##_ = value, aicore_changed(); } \
    Type get_##name() const { return name##_; }                       \
    Type name##_{};                                                   \
    bool aicore_has_##name = aicore_declare(::aicore_host::plain_type<Type>(), #name, 0, &name##_, sizeof(Type));
#define TILING_DATA_FIELD_DEF_ARR(Type, count, name)                                                       \
    void set_##name(const Type* values) { __builtin_memmove(name##_, values, sizeof name##_), aicore_changed(); } \
    Type* get_##name() { return name##_; }                                                                 \
    Type name##_[count] = {};                                                                              \
    bool aicore_has_##name = aicore_declare(::aicore_host::plain_type<Type>(), #name, count, name##_, sizeof(Type));
#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) \
    Type name;                                   \
    bool aicore_has_##name = aicore_nest(#Type, #name, &name);
#define END_TILING_DATA_DEF };
#define REGISTER_TILING_DATA_CLASS(user, Name) \
    static const bool aicore_struct_##user##Name = ::optiling::aicore_register_struct(#user, new Name);
