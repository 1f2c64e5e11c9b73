#include "tests/fuzz/answers.h"

#include <cstdlib>

#include "core/base/paths.h"
#include "core/base/text.h"
#include "core/export/arrival_plan.h"
#include "core/remote/client/checks.h"
#include "core/remote/wire/codec.h"
#include "core/remote/wire/frame.h"
#include "core/values/deletion.h"
#include "core/values/step_choice.h"

namespace lens::testing {
namespace {

using namespace remote;

const PictureRequest kFuzzedPicture{{{0, 96}, {0, 32}}, 6, 4};

void requireWithin(const fs::path& path, const fs::path& folder) {
    if (!liesBelow(path.lexically_normal(), folder)) std::abort();
}

/// From here on nothing may throw, as the window uses answers on its own thread.
void useSafely(const std::function<void()>& use) noexcept {
    use();
}

void useInfo(const CheckpointInfo& info) {
    checkInfo(info);
    useSafely([&] {
        info.summary();
        for (const CheckpointFile& file : info.files) file.holder(info.facts.grid);
        if (!info.location.folder.native().starts_with("ssh://host/")) std::abort();
    });
}

void useTensors(const std::vector<TensorInfo>& tensors) {
    checkTensors({std::ssize(tensors), 0, 2}, tensors);
    useSafely([&] {
        for (const TensorInfo& tensor : tensors) {
            tensor.marksInFull();
            MatrixShape::of(tensor.shape);
        }
    });
}

void usePicture(const Picture& picture) {
    checkPicture(kFuzzedPicture, picture);
    useSafely([&] {
        for (int64_t cell = 0; cell < picture.rows * picture.columns; ++cell) {
            const Picture::Cell at{cell / picture.columns, cell % picture.columns};
            [[maybe_unused]] const volatile bool isRead = picture.at(at) > 0 && picture.holderOf(at).empty();
            picture.cellAt(picture.elementsOf(at).rows.first,
                           picture.firstIndexOf(at) % picture.matrix.columns);
        }
    });
}

void useDiff(const Diff& diff) {
    checkDiff(diff);
    useSafely([&] {
        diff.summary();
        for (const TensorDiff& tensor : diff.tensors) tensor.describe();
    });
}

void useHistory(const History& history) {
    checkRun(history.run);
    demand(history.steps.size() == history.run.steps.size(), "news of each step");
    checkHistory(history);
    useSafely([&] {
        History::of(history.run, history).totals();
        for (size_t step = 0; step < history.steps.size(); ++step) {
            history.healthOf(step);
            DeletionCost::of(history, {step}).losses();
            formatDate(history.run.steps[step].savedAt);
            requireWithin(optionsForStep({"/out"}, history.run.steps[step]).destination, "/out");
        }
    });
}

void useShipment(const Shipment& shipment) {
    checkPreview(shipment.preview);
    for (const ExportContents::File& file : ArrivalPlan::of(shipment, {"/dev/null/out"}).files)
        requireWithin("/dev/null/out" / fs::path(file.name), "/dev/null/out");
}

template <class Answer>
bool isUsable(const Packed& packed, void (*use)(const Answer&)) {
    try {
        use(Codec("host", "/home", kIdsPerSite).unpack<Answer>(packed));
        return true;
    } catch (const Error&) {
        return false;
    }
}

}  // namespace

void readAnswer(std::string_view bytes) {
    const Packed packed = fromMessagePack(bytes.starts_with('\x1e') ? parseFrame(bytes).payload : bytes);
    const bool isAny = isUsable(packed, useInfo) || isUsable(packed, useTensors) ||
                       isUsable(packed, usePicture) || isUsable(packed, useDiff) ||
                       isUsable(packed, useHistory) || isUsable(packed, useShipment) ||
                       isUsable(packed, checkPairs) || isUsable(packed, checkMeasurement);
    demand(isAny, "an answer");
}

std::vector<std::string> sampleAnswers(const fs::path& testData) {
    const SitePtr site = makeLocalSite({});
    const Codec codec{};
    Job job;
    const CheckpointInfo info = site->open(testData / "checkpoints/llama-z3-bf16-w2", {}, job);
    const CheckpointId other = site->open(testData / "checkpoints/llama-z2-bf16-w2-compiled", {}, job).id;
    const TensorRef tensor{info.id, {"model.embed_tokens.weight"}};
    const Run run = site->listRun(site->locateRun(testData / "runs/sft-faulty", {}, job), job);
    std::vector<std::string> answers{
        codec.encode(info),
        codec.encode(site->listTensors(info.id, job)),
        codec.encode(site->picture({tensor}, kFuzzedPicture, job)),
        codec.encode(site->diff(info.id, other, {}, job)),
        codec.encode(site->history(History::of(run, {}), Overview::Effort::Exact, job, {})),
        codec.encode(
            site->planShipment(info.id, {{.maxShardBytes = 40'000, .modelFolder = true}, "/out"}, job)),
        codec.encode(site->declaredPairs(info.id, job)),
        codec.encode(site->measure(tensor, false, job))};
    answers.push_back(bytesOf({Frame::Kind::Answer, 1, answers[1]}));
    return answers;
}

}  // namespace lens::testing
