#include "tests/support/runs.h"

#include <fmt/format.h>

namespace lens::testing {

fs::path copyOfFaultyRun(const Scratch& scratch) {
    fs::copy(testData("runs/sft-faulty"), scratch / "run", fs::copy_options::recursive);
    return scratch / "run";
}

std::vector<SyntheticRun::MasterShard> saveStep(const fs::path& run, int step, SyntheticRun saved) {
    const fs::path folder = run / fmt::format("checkpoint-{}", step);
    const std::string tag = fmt::format("global_step{}", step);
    saved.hasMoments = false;  // which would count their own steps
    saved.clientState.emplace_back("global_steps", step);
    writeFile(folder / "latest", tag);
    return saved.save(folder / tag);
}

fs::path saveLargeRun(const fs::path& tagFolder) {
    SyntheticRun{.groups = {{{"first", {1500, 1000}, noise(1)}, {"second", {1500, 1000}, noise(2)}}},
                 .hasMoments = false}
        .save(tagFolder);
    return tagFolder;
}

void makeOld(const fs::path& folder) {
    const auto then = fs::file_time_type::clock::now() - std::chrono::hours(1);
    for (const fs::path& path : fs::recursive_directory_iterator(folder)) fs::last_write_time(path, then);
}

Run listedRun(const fs::path& path, const OpenOptions& options) {
    Job job;
    const ServicePtr service = makeLocalService();
    return service->listRun(service->locateRun(path, options, job), job);
}

History historyOf(const fs::path& path) {
    Job job;
    const ServicePtr service = makeLocalService();
    Run run = listedRun(path);
    run.exports = service->findExports(run, {}, job);
    return service->history(History::of(std::move(run), {}), Overview::Effort::Exact, job, {});
}

std::string namesIn(const std::vector<RunStep>& steps) {
    std::string names;
    for (const RunStep& step : steps) names += (names.empty() ? "" : " ") + step.name;
    return names;
}

std::string textOf(const std::vector<RunFinding>& findings, const Run& run) {
    std::string text;
    for (const auto& [finding, step] : findings)
        text += (step ? run.steps[*step].name + ' ' : "") + textOf(Findings{finding});
    return text;
}

}  // namespace lens::testing
