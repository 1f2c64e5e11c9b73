// torch.distributed.checkpoint gives each piece of each tensor a zip of its own. Only that zip tells where
// the values start, their strides and their CRC, and opening cannot afford to read a million of them.

#include <atomic>

#include "core/formats/container.h"
#include "core/formats/torch_archive.h"
#include "core/model/nodes.h"

namespace lens {
namespace {

class Archived final : public Source {
public:
    Archived(InputFilePtr file, Range zip, DType dtype, Shape shape)
        : Source(dtype, std::move(shape), false), values_(*this, std::move(file), zip) {}

private:
    class Values final : public Storage {
    public:
        Values(const Source& tensor, InputFilePtr file, Range zip)
            : Storage(std::move(file), fmt::format("at byte {}", zip.first), zip), tensor_(tensor) {}

        int64_t bytes() const override { return found().bytes_; }
        int64_t offset() const override { return found().offset_; }
        std::optional<uint32_t> crc() const override {
            return found().crc_ != 0 ? std::optional<uint32_t>(crc_) : std::nullopt;
        }
        /// Whether it is the tensor's elements in their order, as it nearly always is.
        bool isPlain() const { return found().isPlain_; }

        StoredTensor open() const {
            const Range zip{Storage::offset(), Storage::bytes()};
            const TorchArchive archive({InputFilePtr(), &file()}, zip);
            std::optional<StoredTensor> view;
            try {
                view = archive.tensor(archive.root());
            } catch (const UnsupportedTensor& fault) {
                throw Error(Code::UnsupportedTensor,
                            "The item at byte {} of {} cannot be read: {}. Save it as a plain dense tensor.",
                            zip.first, file().path().string(), fault.what())
                    .inFile(file().path());
            }
            if (view && view->dtype == tensor_.dtype() && view->shape == tensor_.shape()) return *view;
            const std::string held =
                view ? fmt::format("{} of {}", formatShape(view->shape), nameOf(view->dtype)) : "no tensor";
            throwCorrupt(file(),
                         fmt::format("the metadata expects {} of {} at byte {}, where it holds {}",
                                     formatShape(tensor_.shape()), nameOf(tensor_.dtype()), zip.first, held));
        }

    private:
        /// Threads that race here all find the same.
        const Values& found() const {
            if (offset_ >= 0) return *this;
            const StoredTensor view = open();
            bytes_ = view.storage->bytes();
            crc_ = view.storage->crc().value_or(0);
            isPlain_ = view.offset == 0 && view.isContiguous();
            offset_ = view.storage->offset();
            return *this;
        }

        const Source& tensor_;
        mutable std::atomic<int64_t> offset_ = -1;
        mutable std::atomic<int64_t> bytes_ = 0;
        mutable std::atomic<uint32_t> crc_ = 0;
        mutable std::atomic<bool> isPlain_ = false;
    };

    void doGather(Range range, std::byte* out, ReadBatch& batch) const override {
        if (!values_.isPlain()) return stored(values_.open())->gather(range, out, batch);
        const int64_t width = sizeOf(dtype());
        batch.add(values_.file(), values_.offset() + range.first * width,
                  {out, static_cast<size_t>(range.count * width)});
    }

    void doVisit(Range range, const PartVisitor& visit) const override {
        visit({&values_, nullptr, range.first, range.end() - 1, range.count});
    }

    Values values_;
};

}  // namespace

SourcePtr archived(InputFilePtr file, Range zip, DType dtype, Shape shape) {
    return std::make_shared<Archived>(std::move(file), zip, dtype, std::move(shape));
}

}  // namespace lens
