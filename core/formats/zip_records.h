#pragma once

#include <cstdint>
#include <string_view>

/// Signatures and fixed sizes of the zip format's records.
namespace lens::zip {

constexpr std::string_view kLocalSignature = "PK\3\4";
constexpr std::string_view kCentralSignature = "PK\1\2";
constexpr std::string_view kEndSignature = "PK\5\6";
constexpr std::string_view kEnd64Signature = "PK\6\6";
constexpr std::string_view kLocator64Signature = "PK\6\7";

constexpr int64_t kLocalBytes = 30;
constexpr int64_t kCentralBytes = 46;
constexpr int64_t kEndBytes = 22;
constexpr int64_t kEnd64Bytes = 56;
constexpr int64_t kLocator64Bytes = 20;

constexpr uint16_t kZip64ExtraId = 1;
constexpr int64_t kSeeZip64 = 0xffffffff;  // in a 32-bit field: the value is in the ZIP64 record
constexpr int64_t kMax16 = 0xffff;

}  // namespace lens::zip
