// Two questions that most tilings begin with.
#pragma once

namespace Ops::Base {

inline bool IsRegbaseSocVersion(const gert::PlatformContext* context) {
    return platform_ascendc::PlatformAscendC(context->GetPlatformInfo()).GetCurNpuArch() == NpuArch::DAV_3510;
}

const gert::Shape& EnsureNotScalar(const gert::Shape& shape);  // not inline, as atvoss defines it too

}  // namespace Ops::Base
