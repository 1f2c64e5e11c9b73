#include "tests/support/helpers.h"

#include <cmath>
#include <fstream>

#include "app/cli/remedies.h"
#include "core/base/text.h"
#include "core/io/text_file.h"
#include "core/model/derived.h"
#include "core/model/nodes.h"
#include "core/model/value_reader.h"

namespace lens::testing {

fs::path testData(const fs::path& relative) {
    return SHARDLENS_TEST_DATA / relative;
}

fs::path realCheckpoint(const std::string& name) {
    return testData("checkpoints") / name;
}

fs::path Scratch::copyOf(const std::string& checkpoint, const std::string& as) const {
    fs::copy(realCheckpoint(checkpoint), *this / as, fs::copy_options::recursive);
    return *this / as;
}

CheckpointPtr opened(const fs::path& path, const OpenOptions& options) {
    Job job;
    return openCheckpoint(path, options, job);
}

ExportResult exportNow(const fs::path& path, const ExportOptions& options, int threads) {
    Job job({}, {}, threads);
    ExportOptions quick = options;
    quick.sync = false;
    return runExport(planExport(opened(path), quick, job), job);
}

std::vector<double> valuesOf(const Source& source) {
    ValueReader reader;
    const auto values = reader.values<double>(source, source.whole());
    return {values.begin(), values.end()};
}

SourcePtr sourceOf(const Shape& shape, const Values& values) {
    return computed(DType::F32, shape, {}, [values](Range range, std::byte* out) {
        for (int64_t i = 0; i < range.count; ++i) reinterpret_cast<float*>(out)[i] = values(range.first + i);
    });
}

Values planted(Values values, int64_t index, float value) {
    return [values = std::move(values), index, value](int64_t i) { return i == index ? value : values(i); };
}

void writeFile(const fs::path& path, std::string_view content) {
    fs::create_directories(path.parent_path());
    std::ofstream(path, std::ios::binary) << content;
}

void flipBit(const fs::path& path, int64_t offset) {
    std::fstream file(path, std::ios::binary | std::ios::in | std::ios::out);
    const int byte = file.seekg(offset).get();
    file.seekp(offset).put(static_cast<char>(byte ^ 1));
}

void saveWeights(const fs::path& path, const Parameters& parameters) {
    Py::Dict tensors;
    for (const Parameter& parameter : parameters)
        tensors.emplace_back(parameter.name, Py::tensor(parameter.shape, parameter.values));
    Py::dict(tensors).save(path);
}

Snapshot snapshotOf(const fs::path& folder) {
    Snapshot files;
    if (!fs::exists(folder)) return files;
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
        files[entry.path().lexically_relative(folder)] =
            entry.is_regular_file() ? readWholeFile(entry.path()) : "";
    }
    return files;
}

std::string errorOf(const std::function<void()>& action) {
    const std::optional<Finding> refusal = refusalOf(action);
    return refusal ? cli::messageWithFlags(*refusal) : "nothing was thrown";
}

std::optional<Finding> refusalOf(const std::function<void()>& action) {
    try {
        action();
    } catch (const Error& error) {
        return error.finding();
    }
    return std::nullopt;
}

std::string exportError(const fs::path& path, const ExportOptions& options) {
    const bool existed = fs::exists(options.destination);
    const std::string message = errorOf([&] { exportNow(path, options); });
    return existed || !fs::exists(options.destination) ? message : "the destination was created";
}

std::string textOf(const Findings& findings) {
    std::string text;
    for (const Finding& finding : findings) {
        text += fmt::format("{} {}: {} [{}]\n", nameOf(finding.severity), nameOf(finding.code),
                            cli::messageWithFlags(finding), separatedBy(finding.tensors, " "));
    }
    return text;
}

std::string missingParts(const std::string& text, std::initializer_list<std::string_view> parts) {
    for (const std::string_view part : parts) {
        if (text.find(part) == std::string::npos) return fmt::format("'{}' is not in: {}", part, text);
    }
    return {};
}

std::string faultAgainst(const fs::path& written, const fs::path& truth, DType dtype, double tolerance) {
    const CheckpointPtr actual = opened(written);
    const CheckpointPtr expected = opened(truth);
    if (actual->tensors.size() != expected->tensors.size())
        return fmt::format("{} tensors, not {}", actual->tensors.size(), expected->tensors.size());
    for (const Tensor& tensor : expected->tensors) {
        const Tensor* found = actual->tensors.find(tensor.name);
        if (found == nullptr) return tensor.name + " is missing";
        const SourcePtr wanted = isFloating(tensor.weights().dtype())
                                     ? castTo(tensor.states[State::Weights], dtype)
                                     : tensor.states[State::Weights];
        if (found->weights().dtype() != wanted->dtype() || found->weights().shape() != wanted->shape())
            return tensor.name + " has another dtype or shape";
        const auto isSame = [&](double a, double b) {
            return a == b || std::abs(a - b) <= tolerance || (std::isnan(a) && std::isnan(b));
        };
        ValueReader first;
        ValueReader second;
        const bool sameValues =
            isFloating(wanted->dtype())
                ? std::ranges::equal(valuesOf(found->weights()), valuesOf(*wanted), isSame)
                : std::ranges::equal(std::span(first.raw(found->weights(), wanted->whole()), wanted->bytes()),
                                     std::span(second.raw(*wanted, wanted->whole()), wanted->bytes()));
        if (!sameValues) return tensor.name + " has wrong values";
    }
    return {};
}

std::string faultAgainst(const Checkpoint& checkpoint, const Parameters& expected) {
    if (countOf(checkpoint.findings, Severity::Error) > 0) return textOf(checkpoint.findings);
    if (checkpoint.tensors.size() != expected.size())
        return fmt::format("{} tensors, not {}", checkpoint.tensors.size(), expected.size());
    for (const Parameter& parameter : expected) {
        const Tensor* found = checkpoint.tensors.find(parameter.name);
        if (found == nullptr || found->weights().shape() != parameter.shape)
            return parameter.name + " is missing, or has another shape";
        const std::vector<double> values = valuesOf(found->weights());
        for (int64_t i = 0; i < std::ssize(values); ++i) {
            if (values[i] != parameter.values(i))
                return fmt::format("{} is wrong at {}", parameter.name, formatPosition(i, parameter.shape));
        }
    }
    return {};
}

std::string faultInMoments(const Checkpoint& checkpoint, const fs::path& truth) {
    const CheckpointPtr moments = opened(truth);
    for (const Tensor& expected : moments->tensors) {
        const Tensor& tensor = *checkpoint.tensors.find(expected.name.substr(0, expected.name.find(':')));
        const SourcePtr& moment =
            tensor.states[expected.name.ends_with("_sq") ? State::ExpAvgSq : State::ExpAvg];
        if (!moment || valuesOf(*moment) != valuesOf(expected.weights()))
            return expected.name + " is missing or wrong";
    }
    return {};
}

}  // namespace lens::testing
