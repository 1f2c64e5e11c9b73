#include "core/formats/torch_writer.h"

#include <fmt/core.h>

#include "core/base/crc.h"
#include "core/formats/zip_layout.h"

namespace lens {

void addToStateDict(pickle::Writer& writer, const TensorHeader& header, int64_t storageKey) {
    writer.text(header.name).tensor(header.dtype, header.shape, storageKey);
    const uint32_t slot = writer.remember();
    writer.op(pickle::Op::SetItem);
    for (const std::string& alias : header.aliases) writer.text(alias).recall(slot).op(pickle::Op::SetItem);
}

FileLayout layOutTorchFile(std::span<const TensorHeader> tensors) {
    pickle::Writer writer;
    std::vector<int64_t> storageBytes;
    writer.emptyOrderedDict();
    for (const TensorHeader& header : tensors) {
        addToStateDict(writer, header, std::ssize(storageBytes));
        storageBytes.push_back(header.bytes());
    }
    return layOutTorchArchive(writer.finish(), storageBytes);
}

FileLayout layOutTorchArchive(std::string pickled, std::span<const int64_t> storageBytes,
                              std::string_view stem) {
    std::vector<std::string> records;
    ZipLayout zip;
    const auto addRecord = [&](std::string_view name, std::string content) {
        zip.add(fmt::format("{}/{}", stem, name), std::ssize(content));
        records.push_back(std::move(content));
    };
    addRecord("data.pkl", std::move(pickled));
    addRecord("byteorder", "little");
    addRecord("version", "3\n");

    FileLayout layout;
    for (size_t key = 0; key < storageBytes.size(); ++key) {
        layout.dataOffsets.push_back(
            zip.add(fmt::format("{}/data/{}", stem, key), storageBytes[key]).dataOffset);
    }
    layout.fileBytes = zip.fileBytes();
    layout.writeFraming = [zip = std::move(zip), records = std::move(records)](
                              std::span<const uint32_t> storageCrcs, const FileLayout::Write& write) {
        std::vector<uint32_t> crcs;
        for (size_t i = 0; i < zip.entries().size(); ++i) {
            const ZipLayout::Entry& entry = zip.entries()[i];
            const bool isRecord = i < records.size();
            crcs.push_back(isRecord ? crc32Of(records[i]) : storageCrcs[i - records.size()]);
            write(entry.headerOffset, ZipLayout::localHeader(entry, crcs.back()));
            if (isRecord) write(entry.dataOffset, records[i]);
        }
        write(zip.directoryOffset(), zip.directory(crcs));
    };
    return layout;
}

std::string torchArchiveOf(std::string pickled, const std::vector<std::string>& storages,
                           std::string_view stem) {
    std::vector<int64_t> sizes;
    std::vector<uint32_t> crcs;
    for (const std::string& storage : storages) {
        sizes.push_back(std::ssize(storage));
        crcs.push_back(crc32Of(storage));
    }
    const FileLayout layout = layOutTorchArchive(std::move(pickled), sizes, stem);
    std::string file(layout.fileBytes, '\0');
    const auto write = [&file](int64_t offset, std::string_view bytes) {
        file.replace(offset, bytes.size(), bytes);
    };
    for (size_t key = 0; key < storages.size(); ++key) write(layout.dataOffsets[key], storages[key]);
    layout.writeFraming(crcs, write);
    return file;
}

}  // namespace lens
