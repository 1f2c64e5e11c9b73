// Each subject is put to a vote, which the expected claim wins if a file makes it, and otherwise the most
// common. A file that loses has no further say. Draws come last, as another subject may yet decide them: of
// two ranks with different settings, the step can show which is the stranger.

#include "core/layouts/witnesses.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "core/base/text.h"

namespace lens {
namespace {

using Facts = std::vector<std::string>;

struct Party {
    const Facts* facts = nullptr;
    std::vector<const Witness*> members;
};

struct Ballot {
    std::map<Facts, std::vector<const Witness*>> votes;
    std::set<Facts> expected;
};

/// By subject and model rank.
std::map<std::pair<Subject, int>, Ballot> ballotsOf(const std::vector<Witness>& witnesses) {
    std::map<std::pair<Subject, int>, Ballot> ballots;
    for (const Witness& witness : witnesses) {
        const auto ballotOn = [&](Subject subject) -> Ballot& {
            return ballots[{subject, subject >= Subject::Partitioning ? witness.modelRank : 0}];
        };
        for (const Claim& claim : witness.claims)
            ballotOn(claim.subject).votes[claim.facts].push_back(&witness);
        for (const Claim& claim : witness.expected) ballotOn(claim.subject).expected.insert(claim.facts);
    }
    return ballots;
}

std::vector<Party> partiesIn(const Ballot& ballot, const std::set<fs::path>& setAside) {
    std::vector<Party> parties;
    for (const auto& [facts, voters] : ballot.votes) {
        Party party{&facts, voters};
        std::erase_if(party.members, [&](const Witness* voter) { return setAside.contains(voter->file); });
        if (!party.members.empty()) parties.push_back(std::move(party));
    }
    return parties;
}

Finding dissentOf(const Witness& odd, Subject subject, const Facts& own, const Party& rival, bool isDraw) {
    const auto [ownFact, rivalFact] = std::ranges::mismatch(own, *rival.facts);
    const std::string rivalName = rival.members[0]->file.filename();
    const bool isStep = subject == Subject::Step || subject == Subject::OptimizerStep;
    const std::string message =
        fmt::format("{}{} is from another {}: it records {}, where {} records {}. "
                    "Copy this save's files again, or use an earlier step.",
                    odd.file.string(), isDraw ? fmt::format(", or else {},", rivalName) : "",
                    isStep ? "step" : "run", ownFact != own.end() ? *ownFact : "no such thing", rivalName,
                    rivalFact != rival.facts->end() ? *rivalFact : "no such thing");
    Finding finding(isStep ? Code::OtherStep : Code::ForeignRank, message, odd.file);
    finding.blocksExport = odd.isEssential;
    return finding;
}

}  // namespace

bool contradict(const Claims& a, const Claims& b) {
    return std::ranges::any_of(a, [&](const Claim& claim) {
        const auto other = std::ranges::find(b, claim.subject, &Claim::subject);
        return other != b.end() && *other != claim;
    });
}

Findings oddOnesOut(std::vector<Witness> witnesses, std::set<fs::path> setAside) {
    std::ranges::stable_sort(witnesses, naturalLess,
                             [](const Witness& witness) { return std::string_view(witness.file.native()); });
    const auto ballots = ballotsOf(witnesses);
    Findings findings;
    for (const bool countsDraws : {false, true}) {
        for (const auto& entry : ballots) {
            const Ballot& ballot = entry.second;
            std::vector<Party> parties = partiesIn(ballot, setAside);
            if (parties.size() < 2) continue;
            const auto strength = [&](const Party& party) {
                return std::pair(ballot.expected.contains(*party.facts), party.members.size());
            };
            std::ranges::stable_sort(parties, std::greater(), strength);
            const bool isDraw = strength(parties[0]) == strength(parties[1]);
            if (isDraw && !countsDraws) continue;
            for (size_t loser = isDraw ? 0 : 1; loser < parties.size(); ++loser) {
                const Party& rival = parties[loser == 0 ? 1 : 0];
                for (const Witness* odd : parties[loser].members) {
                    findings.push_back(
                        dissentOf(*odd, entry.first.first, *parties[loser].facts, rival, isDraw));
                    setAside.insert(odd->file);
                }
            }
        }
    }
    return findings;
}

}  // namespace lens
