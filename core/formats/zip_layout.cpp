#include "core/formats/zip_layout.h"

#include <algorithm>

#include "core/base/checked.h"
#include "core/formats/bytes.h"
#include "core/formats/zip_records.h"

namespace lens {
namespace {

constexpr uint16_t kZip64Version = 45;

std::string zip64Extra(const std::vector<int64_t>& values) {
    std::string field;
    for (const int64_t value : values) {
        if (value >= zip::kSeeZip64) appendLittle<int64_t>(field, value);
    }
    if (field.empty()) return field;
    std::string extra;
    appendLittle<uint16_t>(extra, zip::kZip64ExtraId);
    appendLittle<uint16_t>(extra, field.size());
    return extra + field;
}

/// The fields that local and central headers share.
void appendCommonFields(std::string& record, const ZipLayout::Entry& entry, uint32_t crc, size_t extraBytes) {
    constexpr uint16_t kUtf8Names = 1 << 11;
    constexpr uint32_t kFirstDayOf1980 = 0x0021'0000;  // a fixed time keeps exports reproducible
    appendLittle<uint16_t>(record, kZip64Version);
    appendLittle<uint16_t>(record, kUtf8Names);
    appendLittle<uint16_t>(record, 0);  // stored
    appendLittle<uint32_t>(record, kFirstDayOf1980);
    appendLittle<uint32_t>(record, crc);
    appendLittle<uint32_t>(record, std::min(entry.bytes, zip::kSeeZip64));
    appendLittle<uint32_t>(record, std::min(entry.bytes, zip::kSeeZip64));
    appendLittle<uint16_t>(record, entry.name.size());
    appendLittle<uint16_t>(record, extraBytes);
}

void appendEndRecords(std::string& directory, int64_t directoryOffset, int64_t entryCount) {
    const int64_t directoryBytes = std::ssize(directory);
    if (entryCount >= zip::kMax16 || directoryOffset >= zip::kSeeZip64) {
        directory += zip::kEnd64Signature;
        appendLittle<uint64_t>(directory, zip::kEnd64Bytes - 12);
        appendLittle<uint16_t>(directory, kZip64Version);
        appendLittle<uint16_t>(directory, kZip64Version);
        appendLittle<uint64_t>(directory, 0);  // disk numbers
        for (const int64_t value : {entryCount, entryCount, directoryBytes, directoryOffset}) {
            appendLittle<uint64_t>(directory, value);
        }
        directory += zip::kLocator64Signature;
        appendLittle<uint32_t>(directory, 0);
        appendLittle<uint64_t>(directory, directoryOffset + directoryBytes);
        appendLittle<uint32_t>(directory, 1);
    }
    directory += zip::kEndSignature;
    appendLittle<uint32_t>(directory, 0);  // disk numbers
    appendLittle<uint16_t>(directory, std::min(entryCount, zip::kMax16));
    appendLittle<uint16_t>(directory, std::min(entryCount, zip::kMax16));
    appendLittle<uint32_t>(directory, directoryBytes);
    appendLittle<uint32_t>(directory, std::min(directoryOffset, zip::kSeeZip64));
    appendLittle<uint16_t>(directory, 0);  // comment
}

}  // namespace

const ZipLayout::Entry& ZipLayout::add(std::string name, int64_t bytes) {
    constexpr int64_t kAlignment = 64;
    constexpr int64_t kPaddingFieldHeader = 4;
    const int64_t headerBytes =
        zip::kLocalBytes + std::ssize(name) + std::ssize(zip64Extra({bytes, bytes})) + kPaddingFieldHeader;
    const int64_t dataOffset = roundUp(end_ + headerBytes, kAlignment);
    entries_.push_back({std::move(name), bytes, end_, dataOffset});
    end_ = checkedAdd(dataOffset, bytes);
    return entries_.back();
}

int64_t ZipLayout::fileBytes() const {
    return end_ + std::ssize(directory(std::vector<uint32_t>(entries_.size())));
}

std::string ZipLayout::localHeader(const Entry& entry, uint32_t crc) {
    const auto headerBytes = static_cast<size_t>(entry.dataOffset - entry.headerOffset);
    std::string header(zip::kLocalSignature);
    appendCommonFields(header, entry, crc, headerBytes - zip::kLocalBytes - entry.name.size());
    header += entry.name;
    header += zip64Extra({entry.bytes, entry.bytes});
    header += "FB";  // the id that torch gives its padding field
    appendLittle<uint16_t>(header, headerBytes - header.size() - sizeof(uint16_t));
    header.resize(headerBytes);
    return header;
}

std::string ZipLayout::directory(std::span<const uint32_t> crcs) const {
    std::string bytes;
    for (size_t i = 0; i < entries_.size(); ++i) {
        const Entry& entry = entries_[i];
        const std::string extra = zip64Extra({entry.bytes, entry.bytes, entry.headerOffset});
        bytes += zip::kCentralSignature;
        appendLittle<uint16_t>(bytes, kZip64Version);
        appendCommonFields(bytes, entry, crcs[i], extra.size());
        bytes.append(10, '\0');  // comment length, disk, attributes
        appendLittle<uint32_t>(bytes, std::min(entry.headerOffset, zip::kSeeZip64));
        bytes += entry.name;
        bytes += extra;
    }
    appendEndRecords(bytes, end_, std::ssize(entries_));
    return bytes;
}

}  // namespace lens
