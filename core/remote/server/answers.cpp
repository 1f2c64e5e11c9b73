#include "core/remote/server/answers.h"

#include "core/remote/wire/questions.h"

namespace lens::remote {
namespace {

using Answerer = std::function<std::string(const Packed& arguments, Errand& errand, Job& job)>;
using Row = std::pair<const std::string_view, Answerer>;

/// Answered by `work(errand, arguments..., job)`, or by a member of Site that takes the arguments and the
/// job.
template <class Answer, class... Arguments, class Work>
Row row(Question<Answer, Arguments...> question, Work work) {
    return {question.name, [work](const Packed& packed, Errand& errand, Job& job) {
                const auto call = [&](Arguments&&... arguments) -> Answer {
                    if constexpr (std::is_member_function_pointer_v<Work>) {
                        return (errand.site.*work)(arguments..., job);
                    } else {
                        return work(errand, std::move(arguments)..., job);
                    }
                };
                const Codec& codec = errand.exchange.codec();
                return codec.encode(std::apply(call, codec.unpack<std::tuple<Arguments...>>(packed)));
            }};
}

PartSink sinkOf(Errand& errand, const Job& job) {
    return [&](int file, int64_t offset, std::span<const std::byte> bytes) {
        errand.exchange.sendPart(file, offset, bytes, job);
    };
}

/// An asker that has cancelled never learns the id, and so could not close it.
CheckpointInfo answerOpen(Errand& errand, const fs::path& path, const OpenOptions& options, Job& job) {
    CheckpointInfo info = errand.site.open(path, options, job);
    if (job.isCancelled()) errand.site.close(info.id);
    job.throwIfCancelled();
    return info;
}

Nothing answerClose(Errand& errand, CheckpointId id, Job& /*job*/) {
    errand.site.close(id);
    return {};
}

Nothing answerSaveValues(Errand& errand, const Subject& subject, int64_t sheet, const fs::path& file,
                         Job& job) {
    errand.site.saveValues(subject, sheet, file, job);
    return {};
}

Nothing answerStreamValues(Errand& errand, const Subject& subject, int64_t sheet, const std::string& fileName,
                           Job& job) {
    int64_t sent = 0;
    const auto append = [&](std::string_view bytes) {
        errand.exchange.sendPart(0, sent, std::as_bytes(std::span(bytes)), job);
        sent += std::ssize(bytes);
    };
    errand.site.streamValues(subject, sheet, fileName, append, job);
    return {};
}

Findings answerReadValues(Errand& errand, CheckpointId id, const std::vector<ValuesRequest>& requests,
                          const ReadOptions& options, Job& job) {
    return errand.site.readValues(id, requests, options, sinkOf(errand, job), job);
}

HistoryNews answerHistory(Errand& errand, History known, Overview::Effort effort, bool wantsNotes, Job& job) {
    auto told = known.steps;
    const auto newsOf = [&told](const History& history) {
        HistoryNews news{history.tensors, history.steps, history.findings, history.confirmations};
        for (size_t step = 0; step < told.size(); ++step) {
            if (std::exchange(told[step], news.steps[step]) == news.steps[step]) news.steps[step].reset();
        }
        return news;
    };
    const HistoryListener tell = [&](const History& history) {
        errand.exchange.waitForRoom(job);
        errand.exchange.send(Frame::Kind::Note, newsOf(history));
    };
    return newsOf(errand.site.history(std::move(known), effort, job, wantsNotes ? tell : nullptr));
}

ExportReport answerRunExport(Errand& errand, CheckpointId id, const RemoteExport& request, Job& asked) {
    ExportRecorder recorder(errand.records, request, errand.stop);
    const auto tellProgress = [&](const Progress& progress) {
        recorder.update([&](ExportRecord& record) { record.progress = progress; });
        asked.relay(progress);
    };
    const auto tellFindings = [&](const Findings& findings) {
        recorder.update([&](ExportRecord& record) { record.beforeWriting = findings; });
        errand.exchange.send(Frame::Kind::Note, findings);
    };
    try {
        Job job(errand.stop.get_token(), tellProgress, errand.threads);
        ExportReport report = errand.site.runExport(id, request.options, job, tellFindings);
        recorder.noteSuccess(report);
        return report;
    } catch (const std::exception& failure) {
        recorder.noteFailure(failure);
        throw;
    }
}

ExportReport answerFollowExport(Errand& errand, const std::string& ticket, Job& job) {
    constexpr std::chrono::milliseconds kBetweenLooks(200);
    for (bool hasToldFindings = false; !errand.exchange.isCutOff();
         std::this_thread::sleep_for(kBetweenLooks)) {
        const bool wantsStop = job.isCancelled() && !errand.exchange.isCutOff();
        const ExportRecord record = errand.records.follow(ticket, wantsStop);
        if (!record.beforeWriting.empty() && !std::exchange(hasToldFindings, true))
            errand.exchange.send(Frame::Kind::Note, record.beforeWriting);
        if (record.report) return *record.report;
        if (record.failure) throw Error(*record.failure);
        if (record.state == ExportRecord::State::Cancelled) break;
        job.relay(record.progress);
    }
    throw Cancelled();
}

std::vector<ExportRecord> answerUnseenExports(Errand& errand, Job& /*job*/) {
    return errand.records.unseen();
}

Nothing answerMarkSeen(Errand& errand, const std::string& ticket, Job& /*job*/) {
    errand.records.markSeen(ticket);
    return {};
}

Seal answerSendShipment(Errand& errand, CheckpointId id, const ShipmentOrder& order, const ShipmentWish& wish,
                        Job& job) {
    return errand.site.sendShipment(id, order, wish, sinkOf(errand, job), job);
}

/// The wish goes out as a note, and the asker replies with the parts and the seal.
ExportReport answerReceiveShipment(Errand& errand, const Shipment& shipment, const ExportOptions& options,
                                   Job& job) {
    const auto courier = [&](const ShipmentWish& wish, const PartSink& sink) {
        Exchange& exchange = errand.exchange;
        exchange.send(Frame::Kind::Note, wish);
        return exchange.codec().decode<Seal>(
            exchange.awaitAnswer({.part = sink}, Exchange::OnCancel::Leave, job));
    };
    return errand.site.receiveShipment(shipment, options, courier, job);
}

const std::map<std::string_view, Answerer>& answerers() {
    static const std::map<std::string_view, Answerer> table{
        row(kOpen, answerOpen),
        row(kClose, answerClose),
        row(kListFolder, &Site::listFolder),
        row(kAreSame, &Site::areSame),
        row(kListTensors, &Site::listTensors),
        row(kFileShares, &Site::fileShares),
        row(kSlicesIn, &Site::slicesIn),
        row(kTensorsIn, &Site::tensorsIn),
        row(kShardMap, &Site::shardMap),
        row(kOverview, &Site::overview),
        row(kRoundingErrors, &Site::roundingErrors),
        row(kMeasure, &Site::measure),
        row(kPicture, &Site::picture),
        row(kSingularValues, &Site::singularValues),
        row(kCellTexts, &Site::cellTexts),
        row(kSaveValues, answerSaveValues),
        row(kStreamValues, answerStreamValues),
        row(kReadValues, answerReadValues),
        row(kDeclaredPairs, &Site::declaredPairs),
        row(kSurveyPairs, &Site::surveyPairs),
        row(kJudge, &Site::judge),
        row(kCheck, &Site::check),
        row(kDiff, &Site::diff),
        row(kLocateRun, &Site::locateRun),
        row(kFindRuns, &Site::findRuns),
        row(kListRun, &Site::listRun),
        row(kFindExports, &Site::findExports),
        row(kHistory, answerHistory),
        row(kPreviewExport, &Site::previewExport),
        row(kRunExport, answerRunExport),
        row(kUnseenExports, answerUnseenExports),
        row(kFollowExport, answerFollowExport),
        row(kMarkSeen, answerMarkSeen),
        row(kExamineTies, &Site::examineTies),
        row(kPlanShipment, &Site::planShipment),
        row(kSendShipment, answerSendShipment),
        row(kPreviewArrival, &Site::previewArrival),
        row(kReceiveShipment, answerReceiveShipment),
    };
    return table;
}

}  // namespace

bool outlivesConnection(std::string_view question) {
    return question == kRunExport.name || question == kFollowExport.name || question == kReceiveShipment.name;
}

std::string answer(std::string_view question, const Packed& arguments, Errand& errand) {
    const auto found = answerers().find(question);
    if (found == answerers().end())
        throw Error(Code::BadUsage, "'{}' is no question of this protocol.", question);
    Job job(
        errand.stop.get_token(),
        [&errand](const Progress& progress) { errand.exchange.sendProgress(progress); }, errand.threads);
    return found->second(arguments, errand, job);
}

}  // namespace lens::remote
