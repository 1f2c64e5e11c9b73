#pragma once

#include <string>

namespace lens::remote {

/// docs/protocol.md describes it.
constexpr int kProtocolVersion = 1;

/// Of the core's sources. Only two programs of one build talk, so an export has the same bytes and proofs
/// wherever it runs.
std::string_view sourceDigest();

/// "shardlens-cli 0.1.0, protocol 1, build 3fa2c1d09b7e".
std::string buildLine();

/// The same, with the checksum of a program's file.
std::string identityLine(std::string_view program);

}  // namespace lens::remote
