#include "core/formats/receipt.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "core/base/crc.h"
#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/io/folder.h"
#include "core/io/input_file.h"
#include "core/io/text_file.h"

namespace lens {
namespace {

constexpr int kReceiptVersion = 1;

Receipt::File listedFileIn(const Json& entry) {
    Receipt::File file{entry.at("name"), entry.at("bytes")};
    // Replacing removes what a receipt lists, so no name may lead out of the folder or into a hidden one.
    if (file.name.starts_with('.') || !isNameBelowFolder(file.name)) {
        throw Malformed("'{}' is not a name in its folder", file.name);
    }
    const std::string crc = entry.at("crc32");
    if (crc.size() != 8 || std::from_chars(crc.data(), crc.data() + 8, file.crc, 16).ptr != crc.data() + 8) {
        throw Malformed("the checksum of {} is not eight hexadecimal digits", file.name);
    }
    return file;
}

/// Later releases may add proofs, which are left out.
std::vector<Proof> proofsIn(const Json& entries) {
    std::vector<Proof> proofs;
    for (const Json& entry : entries) {
        const auto* kind = std::ranges::find(kProofNames, entry.at("name").get<std::string>());
        const auto* outcome = std::ranges::find(kOutcomeNames, entry.at("outcome").get<std::string>());
        if (outcome == kOutcomeNames.end()) throw Malformed("a proof has an unknown outcome");
        if (kind == kProofNames.end()) continue;
        proofs.push_back({static_cast<Proof::Kind>(kind - kProofNames.begin()),
                          static_cast<Proof::Outcome>(outcome - kOutcomeNames.begin()), entry.at("subject")});
    }
    return proofs;
}

Receipt receiptIn(const Json& root) {
    if (root.at("version") != kReceiptVersion) {
        throw Malformed("expected version {}, found {}; a later release may read it", kReceiptVersion,
                        root.at("version").dump());
    }
    Receipt receipt{root.at("kind"), root.at("source"), root.at("options"), {}, proofsIn(root.at("proofs"))};
    for (const Json& entry : root.at("files")) receipt.files.push_back(listedFileIn(entry));
    return receipt;
}

Json receiptAsJson(const Receipt& receipt) {
    Json files = Json::array();
    for (const Receipt::File& file : receipt.files) {
        files.push_back(
            {{"name", file.name}, {"bytes", file.bytes}, {"crc32", fmt::format("{:08x}", file.crc)}});
    }
    Json proofs = Json::array();
    for (const Proof& proof : receipt.proofs) {
        proofs.push_back({{"name", kProofNames[static_cast<size_t>(proof.kind)]},
                          {"outcome", kOutcomeNames[static_cast<size_t>(proof.outcome)]},
                          {"subject", proof.subject}});
    }
    return {{"version", kReceiptVersion}, {"kind", receipt.kind},       {"proofs", std::move(proofs)},
            {"files", std::move(files)},  {"options", receipt.options}, {"source", receipt.source}};
}

[[noreturn]] void throwUnusableReceipt(const fs::path& path, std::string_view fault) {
    throw Error(Code::DamagedFile, "{} is not a usable receipt: {}. Copy it again, or remove it.",
                path.string(), fault)
        .inFile(path);
}

}  // namespace

bool Receipt::File::isUneditedTextIn(const fs::path& folder) const {
    const fs::path path = folder / name;
    const auto identity = FileIdentity::of(path);
    return identity && isFile(path) && identity->bytes == bytes && bytes <= limits::kTextFileBytes &&
           crc32Of(readWholeFile(path)) == crc;
}

const Receipt::File* Receipt::find(std::string_view name) const {
    const auto found = std::ranges::find(files, name, &File::name);
    return found != files.end() ? &*found : nullptr;
}

std::vector<Receipt> parseReceipts(std::string_view text) {
    try {
        const Json root = parseConfig(text);
        std::vector<Receipt> receipts{receiptIn(root)};
        for (const Json* last = &root; last->contains("beside"); last = &last->at("beside"))
            receipts.push_back(receiptIn(last->at("beside")));
        return receipts;
    } catch (const Json::exception&) {
        throw Malformed("a field is absent, or of another type");
    }
}

std::vector<Receipt> readReceipts(const fs::path& folder) {
    const fs::path path = folder / kReceiptFile;
    if (!nameExists(path)) return {};
    try {
        return parseReceipts(readTextFile(path));
    } catch (const Malformed& fault) {
        throwUnusableReceipt(path, fault.what());
    }
}

std::vector<Receipt> usableReceiptsIn(const fs::path& folder) {
    try {
        return readReceipts(folder);
    } catch (const Error& error) {
        if (error.code() == Code::System || error.code() == Code::NoSpace) throw;  // it may be sound
        return {};
    }
}

std::string formatReceipts(const std::vector<Receipt>& receipts) {
    Json root = receiptAsJson(receipts.at(0));
    Json* last = &root;
    for (size_t next = 1; next < receipts.size(); ++next)
        last = &((*last)["beside"] = receiptAsJson(receipts[next]));
    return formatJson(root);
}

}  // namespace lens
