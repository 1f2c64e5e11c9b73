#include "core/formats/zip_reader.h"

#include <algorithm>

#include "core/base/crc.h"
#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/bytes.h"
#include "core/formats/container.h"
#include "core/formats/zip_records.h"

namespace lens {
namespace {

/// Offsets in a zip count from its own first byte, which need not be its file's.
std::string readInZip(const InputFile& file, Range zip, int64_t offset, int64_t bytes) {
    if (offset < 0 || bytes < 0 || offset > zip.count || bytes > zip.count - offset) {
        throw Error(
            Code::DamagedFile,
            "{} is truncated or corrupt: it refers to {} bytes at offset {}, but has only {}. Copy it again.",
            file.path().string(), bytes, offset, zip.count)
            .inFile(file.path());
    }
    return file.read(zip.first + offset, bytes);
}

int64_t findEndRecord(const InputFile& file, Range zip) {
    // torch writes no comment, so the first, short look nearly always hits.
    for (const int64_t reach : {zip::kEndBytes, zip::kEndBytes + zip::kMax16}) {
        const int64_t bytes = std::min(zip.count, reach);
        if (bytes < zip::kEndBytes) break;
        const std::string tail = readInZip(file, zip, zip.count - bytes, bytes);
        const size_t at = tail.rfind(zip::kEndSignature, static_cast<size_t>(bytes - zip::kEndBytes));
        if (at != std::string::npos) return zip.count - bytes + static_cast<int64_t>(at);
        if (zip.count != file.size()) throwCorrupt(file, fmt::format("no item ends at byte {}", zip.end()));
    }
    throwTruncated(file, "the zip directory that should end it is not there");
}

Range findDirectory(const InputFile& file, Range zip) {
    const int64_t endAt = findEndRecord(file, zip);
    if (endAt >= zip::kLocator64Bytes) {
        const std::string locator = readInZip(file, zip, endAt - zip::kLocator64Bytes, zip::kLocator64Bytes);
        if (locator.starts_with(zip::kLocator64Signature)) {
            const std::string end = readInZip(file, zip, loadLittle<int64_t>(locator, 8), zip::kEnd64Bytes);
            if (!end.starts_with(zip::kEnd64Signature)) throwCorrupt(file, "its ZIP64 end record is corrupt");
            return {loadLittle<int64_t>(end, 48), loadLittle<int64_t>(end, 40)};
        }
    }
    const std::string end = readInZip(file, zip, endAt, zip::kEndBytes);
    return {loadLittle<uint32_t>(end, 16), loadLittle<uint32_t>(end, 12)};
}

std::string_view zip64Field(std::string_view extra) {
    while (extra.size() >= 4) {
        const std::string_view field = extra.substr(4, loadLittle<uint16_t>(extra, 2));
        if (loadLittle<uint16_t>(extra) == zip::kZip64ExtraId) return field;
        extra.remove_prefix(4 + field.size());
    }
    return {};
}

int64_t locateData(const Storage& entry, int64_t headerAt) {
    const InputFile& file = entry.file();
    const std::string header = file.read(headerAt, zip::kLocalBytes + std::ssize(entry.name()));
    if (!header.starts_with(zip::kLocalSignature) || !header.ends_with(entry.name()) ||
        loadLittle<uint16_t>(header, 26) != entry.name().size()) {
        throwCorrupt(file, fmt::format("the header of {} is corrupt", entry.name()));
    }
    const int64_t dataAt = headerAt + std::ssize(header) + loadLittle<uint16_t>(header, 28);
    if (entry.bytes() > file.size() - dataAt) throwTruncated(file, entry.name() + " runs past its end");
    return dataAt;
}

/// Takes one record off the front of `directory`.
StoragePtr takeEntry(const InputFilePtr& file, Range zip, std::string_view& directory) {
    if (std::ssize(directory) < zip::kCentralBytes || !directory.starts_with(zip::kCentralSignature)) {
        throwCorrupt(*file, "its zip directory is corrupt");
    }
    const size_t nameBytes = loadLittle<uint16_t>(directory, 28);
    const size_t extraBytes = loadLittle<uint16_t>(directory, 30);
    const size_t recordBytes =
        zip::kCentralBytes + nameBytes + extraBytes + loadLittle<uint16_t>(directory, 32);
    if (recordBytes > directory.size()) throwCorrupt(*file, "its zip directory ends inside an entry");
    const std::string_view record = directory.substr(0, recordBytes);
    directory.remove_prefix(recordBytes);

    std::string name(record.substr(zip::kCentralBytes, nameBytes));
    std::string_view wide = zip64Field(record.substr(zip::kCentralBytes + nameBytes, extraBytes));
    const auto field = [&](size_t offset) {
        int64_t value = loadLittle<uint32_t>(record, offset);
        if (value == zip::kSeeZip64 && wide.size() >= sizeof value) {
            value = loadLittle<int64_t>(wide);
            wide.remove_prefix(sizeof value);
        }
        return value;
    };
    const int64_t bytes = field(24);
    const int64_t storedBytes = field(20);
    const int64_t headerAt = field(42);

    const bool encrypted = (loadLittle<uint16_t>(record, 8) & 1) != 0;
    if (encrypted || loadLittle<uint16_t>(record, 10) != 0) {
        throw Error(Code::NoCheckpoint,
                    "{} is a compressed or encrypted zip ({}); torch.save writes neither. "
                    "If it is an archive of a checkpoint, unpack it first.",
                    file->path().string(), name)
            .inFile(file->path());
    }
    if (bytes != storedBytes || bytes < 0 || headerAt < 0 || headerAt > zip.count ||
        bytes > zip.count - headerAt) {
        throwCorrupt(*file,
                     fmt::format("{} claims {} bytes at offset {}, outside the file", name, bytes, headerAt));
    }
    // torch writes a zero when its CRCs are switched off.
    const auto crc = loadLittle<uint32_t>(record, 16);
    return std::make_shared<const Storage>(
        file, std::move(name), bytes, crc != 0 ? std::optional(crc) : std::nullopt,
        [inFile = zip.first + headerAt](const Storage& entry) { return locateData(entry, inFile); });
}

}  // namespace

std::vector<StoragePtr> readZipDirectory(const InputFilePtr& file) {
    return readZipDirectory(file, {0, file->size()});
}

std::vector<StoragePtr> readZipDirectory(const InputFilePtr& file, Range zip) {
    const Range place = findDirectory(*file, zip);
    if (place.count > limits::kZipDirectoryBytes) {
        throwCorrupt(*file, fmt::format("its zip directory claims {}; the limit is {}",
                                        formatBytes(place.count), formatBytes(limits::kZipDirectoryBytes)));
    }
    const std::string bytes = readInZip(*file, zip, place.first, place.count);
    std::vector<StoragePtr> entries;
    for (std::string_view rest = bytes; !rest.empty();) entries.push_back(takeEntry(file, zip, rest));
    return entries;
}

void verifyZipIsComplete(const InputFile& file) {
    findEndRecord(file, {0, file.size()});
}

std::string readZipEntry(const Storage& entry, int64_t mostBytes) {
    if (entry.bytes() > mostBytes) {
        throwCorrupt(entry.file(), fmt::format("{} has {}; the limit is {}", entry.name(),
                                               formatBytes(entry.bytes()), formatBytes(mostBytes)));
    }
    std::string bytes = entry.file().read(entry.offset(), entry.bytes());
    if (entry.crc() && *entry.crc() != crc32Of(bytes)) {
        throwCorrupt(entry.file(), fmt::format("{} is corrupt (its CRC does not match)", entry.name()));
    }
    return bytes;
}

void requireSoundEntry(const Storage& entry) {
    if (entry.crc()) readZipEntry(entry, limits::kTextFileBytes);
}

}  // namespace lens
