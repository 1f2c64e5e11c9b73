#include "core/values/proof.h"

#include <algorithm>

#include "core/base/text.h"

namespace lens {

bool anyFailed(const std::vector<Proof>& proofs) {
    return std::ranges::count(proofs, Proof::Outcome::Failed, &Proof::outcome) > 0;
}

bool areVerified(const std::vector<Proof>& proofs) {
    return !anyFailed(proofs) && std::ranges::count(proofs, Proof::Kind::ReadBack, &Proof::kind) > 0;
}

std::string describeProofs(const std::vector<Proof>& proofs) {
    using enum Proof::Outcome;
    std::string sentence;
    for (const auto& [outcome, heading] : {std::pair(Failed, "Failed: "), std::pair(Passed, "Proved: "),
                                           std::pair(Impossible, "Not provable: ")}) {
        std::vector<std::string> subjects;
        for (const Proof& proof : proofs) {
            if (proof.outcome == outcome) subjects.push_back(proof.subject);
        }
        if (subjects.empty()) continue;
        sentence += sentence.empty() ? heading : "; " + lowerCase(heading);
        sentence += separatedBy(subjects, ", ");
    }
    return sentence + '.';
}

}  // namespace lens
