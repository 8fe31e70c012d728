// The vectors printed in Gueron's AES-NI paper and in Gueron and Kounavis's carry-less multiplication paper.
// They come from NIST SP 800-38A, RFC 3686 and the GCM specification.
#pragma once

#include <array>
#include <string_view>

namespace gcmcrypt::test::papers {

struct BlockModes {
  std::string_view key, ecb, cbc;
};

inline constexpr std::string_view kBlockPlaintext =
    "6bc1bee22e409f96e93d7e117393172aae2d8a571e03ac9c9eb76fac45af8e51"
    "30c81c46a35ce411e5fbc1191a0a52eff69f2445df4f9b17ad2b417be66c3710";
inline constexpr std::string_view kCbcIv = "000102030405060708090a0b0c0d0e0f";
inline constexpr std::array<BlockModes, 3> kBlockModes = {{
    {"2b7e151628aed2a6abf7158809cf4f3c",
     "3ad77bb40d7a3660a89ecaf32466ef97f5d3d58503b9699de785895a96fdbaaf"
     "43b1cd7f598ece23881b00e3ed0306887b0c785e27e8ad3f8223207104725dd4",
     "7649abac8119b246cee98e9b12e9197d5086cb9b507219ee95db113a917678b2"
     "73bed6b8e3c1743b7116e69e222295163ff1caa1681fac09120eca307586e1a7"},
    {"8e73b0f7da0e6452c810f32b809079e562f8ead2522c6b7b",
     "bd334f1d6e45f25ff712a214571fa5cc974104846d0ad3ad7734ecb3ecee4eef"
     "ef7afd2270e2e60adce0ba2face6444e9a4b41ba738d6c72fb16691603c18e0e",
     "4f021db243bc633d7178183a9fa071e8b4d9ada9ad7dedf4e5e738763f69145a"
     "571b242012fb7ae07fa9baac3df102e008b0e27988598881d920a9e64f5615cd"},
    {"603deb1015ca71be2b73aef0857d77811f352c073b6108d72d9810a30914dff4",
     "f3eed1bdb5d2a03c064b5a7e3db181f8591ccb10d410ed26dc5ba74a31362870"
     "b6ed21b99ca6f4f9f153e7b1beafed1d23304b7a39f9f3ff067d8d8f9e24ecc7",
     "f58c4c04d6e5f1ba779eabfb5f7bfbd69cfc4e967edb808d679f777bc6702c7d"
     "39f23369a9d9bacfa530e26304231461b2eb05e2c39be9fcda6c19078c6a9d1b"},
}};

struct Ctr {
  std::string_view key, counter, ciphertext;
};

inline constexpr std::string_view kCtrPlaintext =
    "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";
inline constexpr std::array<Ctr, 3> kCtr = {{
    {"7e24067817fae0d743d6ce1f32539163", "006cb6dbc0543b59da48d90b00000001",
     "5104a106168a72d9790d41ee8edad388eb2e1efc46da57c8fce630df9141be28"},
    {"7c5cb2401b3dc33c19e7340819e0f69c678c3db8e6f6a91a", "0096b03b020c6eadc2cb500d00000001",
     "453243fc609b23327edfaafa7131cd9f8490701c5ad4a79cfc1fe0ff42f4fb00"},
    {"f6d66d6bd52d59bb0796365879eff886c66dd51a5b6a99744b50590c87a23884", "00faac24c1585ef15a43d87500000001",
     "f05e231b3894612c49ee000b804eb2a9b8306b508f839d6a5530831d9344af1c"},
}};

struct Gcm {
  std::string_view key, iv, aad, plaintext, ciphertext, tag;
};

inline constexpr std::string_view kZeros = "00000000000000000000000000000000";
inline constexpr std::string_view kGcmKey = "feffe9928665731c6d6a8f9467308308";
inline constexpr std::string_view kGcmAad = "feedfacedeadbeeffeedfacedeadbeefabaddad2";
inline constexpr std::string_view kGcmPlaintext =
    "d9313225f88406e5a55909c5aff5269a86a7a9531534f7da2e4c303d8a318a72"
    "1c3c0c95956809532fcf0e2449a6b525b16aedf5aa0de657ba637b391aafd255";
inline constexpr std::string_view kGcmCiphertext =
    "42831ec2217774244b7221b784d0d49ce3aa212f2c02a4e035c17e2329aca12e"
    "21d514b25466931c7d8f6a5aac84aa051ba30b396a0aac973d58e091473f5985";
inline constexpr std::array<Gcm, 6> kGcm = {{
    {kZeros, kZeros.substr(0, 24), "", "", "", "58e2fccefa7e3061367f1d57a4e7455a"},
    {kZeros, kZeros.substr(0, 24), "", kZeros, "0388dace60b6a392f328c2b971b2fe78",
     "ab6e47d42cec13bdf53a67b21257bddf"},
    {kGcmKey, "cafebabefacedbaddecaf888", "", kGcmPlaintext, kGcmCiphertext,
     "4d5c2af327cd64a62cf35abd2ba6fab4"},
    {kGcmKey, "cafebabefacedbaddecaf888", kGcmAad, kGcmPlaintext.substr(0, 120),
     kGcmCiphertext.substr(0, 120), "5bc94fbc3221a5db94fae95ae7121a47"},
    {kGcmKey, "cafebabefacedbad", kGcmAad, kGcmPlaintext.substr(0, 120),
     "61353b4c2806934a777ff51fa22a4755699b2a714fcdc6f83766e5f97b6c7423"
     "73806900e49f24b22b097544d4896b424989b5e1ebac0f07c23f4598",
     "3612d2e79e3b0785561be14aaca2fccb"},
    {kGcmKey,
     "9313225df88406e555909c5aff5269aa6a7a9538534f7da1e4c303d2a318a728"
     "c3c0c95156809539fcf0e2429a6b525416aedbf5a0de6a57a637b39b",
     kGcmAad, kGcmPlaintext.substr(0, 120),
     "8ce24998625615b603a033aca13fb894be9112a5c3a211a8ba262a3cca7e2ca7"
     "01e4a9a4fba43c90ccdcb281d48c7c6fd62875d2aca417034c34aee5",
     "619cc5aefffe0bfa462af43c1699d050"},
}};

inline constexpr std::string_view kFactor = "952b2a56a5604ac0b32b6656a05b40b6";
inline constexpr std::string_view kHashKey = "dfa6bf4ded81db03ffcaff95f830f061";
inline constexpr std::string_view kProduct = "da53eb0ad2c55bb64fc4802cc3feda60";

}  // namespace gcmcrypt::test::papers
