// Two questions that most tilings begin with.
#pragma once

namespace Ops::Base {

inline bool IsRegbaseSocVersion(const gert::PlatformContext* context) {
    return platform_ascendc::PlatformAscendC(context->GetPlatformInfo()).GetCurNpuArch() == NpuArch::DAV_3510;
}

inline const gert::Shape& EnsureNotScalar(const gert::Shape& shape) {
    static const gert::Shape one_element{1};
    return shape.IsScalar() ? one_element : shape;
}

}  // namespace Ops::Base
