// The name of each question on the wire, with its answer and its arguments. `Site` says what they mean.

#pragma once

#include <variant>

#include "core/remote/wire/fields.h"

namespace lens::remote {

template <class Answer, class... Arguments>
struct Question {
    std::string_view name;
};

using Nothing = std::monostate;
using Numbers = std::vector<int>;

constexpr Question<CheckpointInfo, fs::path, OpenOptions> kOpen{"open"};
constexpr Question<Nothing, CheckpointId> kClose{"close"};
constexpr Question<FolderListing, fs::path> kListFolder{"listFolder"};
constexpr Question<bool, fs::path, fs::path> kAreSame{"areSame"};

constexpr Question<std::vector<TensorInfo>, CheckpointId> kListTensors{"listTensors"};
constexpr Question<std::vector<FileShare>, CheckpointId, Numbers> kFileShares{"fileShares"};
constexpr Question<std::vector<Slice>, CheckpointId, int, Numbers> kSlicesIn{"slicesIn"};
constexpr Question<Numbers, CheckpointId, Numbers, Numbers> kTensorsIn{"tensorsIn"};
constexpr Question<std::vector<ShardBar>, CheckpointId, Findings> kShardMap{"shardMap"};

constexpr Question<Overview, CheckpointId, Overview::Effort> kOverview{"overview"};
constexpr Question<RoundingErrors, CheckpointId, Precision, Overview::Effort> kRoundingErrors{
    "roundingErrors"};
constexpr Question<Measurement, TensorRef, bool> kMeasure{"measure"};
constexpr Question<Picture, Subject, PictureRequest> kPicture{"picture"};
constexpr Question<SingularValues, Subject> kSingularValues{"singularValues"};
constexpr Question<std::vector<std::string>, Subject, SheetRegion> kCellTexts{"cellTexts"};
constexpr Question<Nothing, Subject, int64_t, fs::path> kSaveValues{"saveValues"};
constexpr Question<Nothing, Subject, int64_t, std::string> kStreamValues{"streamValues"};
constexpr Question<Findings, CheckpointId, std::vector<ValuesRequest>, ReadOptions> kReadValues{"readValues"};

constexpr Question<std::vector<SharedPair>, CheckpointId> kDeclaredPairs{"declaredPairs"};
constexpr Question<PairSurvey, CheckpointId> kSurveyPairs{"surveyPairs"};
constexpr Question<Verdict, CheckpointId, SharedPair> kJudge{"judge"};
constexpr Question<Findings, CheckpointId> kCheck{"check"};
constexpr Question<Diff, CheckpointId, CheckpointId, std::vector<std::string>> kDiff{"diff"};

constexpr Question<RunLocation, fs::path, OpenOptions> kLocateRun{"locateRun"};
constexpr Question<std::vector<RunSummary>, fs::path> kFindRuns{"findRuns"};
constexpr Question<Run, RunLocation> kListRun{"listRun"};
constexpr Question<std::vector<KnownExport>, Run, std::vector<fs::path>> kFindExports{"findExports"};
constexpr Question<HistoryNews, History, Overview::Effort, bool> kHistory{"history"};

constexpr Question<ExportPreview, CheckpointId, ExportOptions> kPreviewExport{"previewExport"};
constexpr Question<ExportReport, CheckpointId, RemoteExport> kRunExport{"runExport"};
constexpr Question<std::vector<ExportRecord>> kUnseenExports{"unseenExports"};
constexpr Question<ExportReport, std::string> kFollowExport{"followExport"};
constexpr Question<Nothing, std::string> kMarkSeen{"markSeen"};
constexpr Question<std::vector<TieFate>, ExportReport> kExamineTies{"examineTies"};

constexpr Question<Shipment, CheckpointId, ShipmentOrder> kPlanShipment{"planShipment"};
constexpr Question<Seal, CheckpointId, ShipmentOrder, ShipmentWish> kSendShipment{"sendShipment"};
constexpr Question<ExportPreview, Shipment, ExportOptions> kPreviewArrival{"previewArrival"};
constexpr Question<ExportReport, Shipment, ExportOptions> kReceiveShipment{"receiveShipment"};

}  // namespace lens::remote
