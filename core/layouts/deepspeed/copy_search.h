#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "core/base/job.h"
#include "core/layouts/deepspeed/ordered_match.h"
#include "core/model/tensor.h"

namespace lens::deepspeed {

/// Where a tensor lies in its storage: that storage's elements, and the tensor's offset. Where the 16-bit
/// tensors are still views of a fused group's buffer, it is the master's place too.
using FlatPlace = std::pair<int64_t, int64_t>;

/// Finds some of a table's tensors by their 16-bit copies, sampling each once. A tensor that has a master is
/// a candidate only if no other is: it is then tied across pipeline stages.
class CopySearch {
public:
    CopySearch(const TensorTable& table, Job& job) : table_(table), job_(job) {}

    /// In ascending order.
    void add(size_t index, FlatPlace place);
    /// To be called when tensors were added or got their masters.
    void forgetAnswers() { answers_.clear(); }

    const Source& copyOf(size_t index) const { return *table_.at(index).states[State::Module]; }

    Candidates withShape(const Shape& shape);

    /// Those that the master rounds to.
    Candidates roundedFrom(const SourcePtr& master);

    /// Those that a flat master rounds to from `offset` on: one list for each shape.
    std::vector<Candidates> roundedFrom(const SourcePtr& flat, int64_t offset);

    struct Likeness {
        size_t index = 0;
        bool isClose = false;  // in most of its first values, or by its place
    };
    /// For a master that rounds to none: the tensor without a master that is most like it. With an `offset`,
    /// the master is flat.
    std::optional<Likeness> likeliestFor(const Source& master, std::optional<int64_t> offset) const;

private:
    using Indices = std::vector<size_t>;

    /// Tensors of one shape, dtype and sample.
    struct Twins {
        Indices all;
        std::map<FlatPlace, Indices> byPlace;
    };

    void sampleNewTensors();
    std::vector<const Twins*> twinsRoundedFrom(const SourcePtr& master) const;
    Candidates candidatesAmong(const std::vector<const Indices*>& lists);

    const TensorTable& table_;
    Job& job_;
    std::vector<std::pair<size_t, FlatPlace>> members_;
    size_t sampled_ = 0;  // of the members
    std::map<Shape, Indices> byShape_;
    std::map<std::tuple<Shape, DType, size_t>, Twins> bySample_;
    std::set<std::pair<DType, int64_t>> leadForms_;
    std::map<std::string, std::set<Shape>> shapesByLead_;  // a tensor's first few elements
    std::set<DType> dtypes_;
    std::map<std::vector<const Indices*>, Candidates> answers_;
};

}  // namespace lens::deepspeed
