#include "core/remote/wire/codec.h"

#include <algorithm>
#include <cstring>

#include "core/values/address.h"

namespace lens::remote {

Finding Codec::decodeFailure(std::string_view bytes) const {
    auto failure = decode<Finding>(bytes);
    if (!machine_.empty() && failure.code != Code::BadUsage)
        failure.message = fmt::format("On {}: {}", machine_, failure.message);
    return failure;
}

bool Codec::canSend(const fs::path& path) const {
    return machine_.empty() || path.empty() || Address::of(path).machine == machine_;
}

std::string Codec::spelledThere(const fs::path& path) const {
    if (machine_.empty() || path.empty()) return path;
    const Address address = Address::of(path);
    if (address.machine != machine_) throwOtherHost(path, machine_);
    const std::string& there = address.path.native();
    return there == "/~" || there.starts_with("/~/") ? home_ + there.substr(2) : there;
}

fs::path Codec::take(const Packed& packed, As<fs::path> /*as*/) const {
    const auto path = unpack<std::string>(packed);
    expect(path.find('\0') == std::string::npos, "a path");
    if (machine_.empty() || path.empty()) return path;
    return Address{machine_, path.starts_with('/') ? path : "/~/" + path}.spelled();
}

Packed Codec::pack(CheckpointId id) const {
    const int64_t there = static_cast<int64_t>(id) - firstId_;
    if (there < 0 || there >= kIdsPerSite)
        throw Error(Code::NotFound, "That checkpoint was opened over another connection. Open it again.");
    return there;
}

CheckpointId Codec::take(const Packed& packed, As<CheckpointId> /*as*/) const {
    return CheckpointId{firstId_ + unpack<uint32_t>(packed)};
}

Packed Codec::pack(const Finding& finding) const {
    const auto& [code, severity, blocksExport, message, file, tensors, remedies, details] = finding;
    const fs::path fileThere = canSend(file) ? file : fs::path();  // the message names it too
    return pack(
        std::tuple(nameOf(code), severity, blocksExport, message, fileThere, tensors, remedies, details));
}

Finding Codec::take(const Packed& packed, As<Finding> /*as*/) const {
    using Texts = std::vector<std::string>;
    std::string name;
    Finding finding(Code::System, {});
    std::tie(name, finding.severity, finding.blocksExport, finding.message, finding.file, finding.tensors,
             finding.remedies, finding.details) =
        unpack<std::tuple<std::string, Severity, bool, std::string, fs::path, Texts, std::vector<Remedy>,
                          Texts>>(packed);
    const auto known = std::ranges::find(allCodes(), name, &CodeInfo::name);
    expect(known != allCodes().end(), "the name of a code");
    finding.code = known->code;
    return finding;
}

Packed Codec::pack(const std::vector<double>& values) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(values.data());
    return Packed::binary({bytes, bytes + values.size() * sizeof(double)});
}

std::vector<double> Codec::take(const Packed& packed, As<std::vector<double>> /*as*/) {
    expect(packed.is_binary() && packed.get_binary().size() % sizeof(double) == 0, "the bytes of doubles");
    std::vector<double> values(packed.get_binary().size() / sizeof(double));
    std::ranges::copy(packed.get_binary(), reinterpret_cast<uint8_t*>(values.data()));
    return values;
}

bool Codec::take(const Packed& packed, As<bool> /*as*/) {
    expect(packed.is_boolean(), "true or false");
    return packed.get<bool>();
}

double Codec::take(const Packed& packed, As<double> /*as*/) {
    expect(packed.is_number(), "a number");
    return packed.get<double>();
}

std::string Codec::take(const Packed& packed, As<std::string> /*as*/) {
    expect(packed.is_string(), "a string");
    return packed.get<std::string>();
}

}  // namespace lens::remote
