#include "tests/support/torch_save.h"

#include "core/base/text.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"

namespace lens::testing {

TorchSave::TorchSave(const std::string& name) : original_(testData("fsdp") / name), root_(scratch_ / "run") {
    fs::copy(original_, root_, fs::copy_options::recursive);
    if (isFile(original_ / "truth.json")) facts_ = readJsonFile(original_ / "truth.json");
    for (const std::string& file : listFolder(root_)) {
        if (file.starts_with("truth")) fs::remove(root_ / file);
    }
}

std::vector<std::string> TorchSave::names() {
    std::vector<std::string> names = listFolder(testData("fsdp"));
    std::erase_if(names,
                  [](const std::string& name) { return !isFile(testData("fsdp") / name / "truth.json"); });
    return names;
}

std::string TorchSave::faultOfExport(ExportOptions options, const std::string& stem) const {
    options.destination = out();
    fs::remove_all(out());
    if (const auto refusal = refusalOf([&] { exportNow(path(), options); })) return textOf({*refusal});
    return faultAgainst(out(), truth(stem), options.dtype);
}

std::string TorchSave::refusal(ExportOptions options) const {
    options.destination = out();
    fs::remove_all(out());
    return exportError(path(), options);
}

void replaceInFile(const fs::path& file, std::string_view before, std::string_view after) {
    const std::string bytes = readWholeFile(file);
    if (bytes.find(before) == std::string::npos)
        throw Error(Code::System, "{} lacks {}", file.string(), before);
    writeFile(file, replaceAll(bytes, before, after));
}

}  // namespace lens::testing
