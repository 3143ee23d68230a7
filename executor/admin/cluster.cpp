#include "executor/admin/cluster.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <unistd.h>

#include <memory>

#include "checkpoint/key.h"
#include "common/paths.h"
#include "common/trusted_path.h"
#include "executor/admin/files.h"
#include "executor/json/units.h"

namespace bobbin::admin {
namespace {

using checkpoint::ClusterKey;
using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;
using Buffer = std::unique_ptr<BIO, decltype(&BIO_free)>;

constexpr int kNodeDays = 3650;
constexpr size_t kMaxPemBytes = 16 << 10;
constexpr const char* kAuthorityName = "Bobbin cluster";
constexpr const char* kLongAgo = "20000101000000Z";  // so that no difference between clocks matters

Result<Key> authority_key(const ClusterKey& cluster) {
  const auto seed = TRY(cluster.derive("certificate authority"));
  Key key(EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, seed.data(), seed.size()), EVP_PKEY_free);
  if (!key)
    return fail("make the cluster's authority: OpenSSL does not offer Ed25519; allow it in openssl.cnf");
  return key;
}

bool set_name(X509_NAME* name, const std::string& common) {
  return X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_UTF8,
                                    reinterpret_cast<const unsigned char*>(common.c_str()), -1, -1, 0) == 1;
}

bool add_constraints(X509* certificate, const char* value) {
  const std::unique_ptr<X509_EXTENSION, decltype(&X509_EXTENSION_free)> extension(
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_basic_constraints, value), X509_EXTENSION_free);
  return extension && X509_add_ext(certificate, extension.get(), -1) == 1;
}

// As PEM. The authority's own comes out the same on every node.
Result<std::string> certify(EVP_PKEY* subject, EVP_PKEY* authority) {
  const bool own = subject == authority;
  const Certificate certificate(X509_new(), X509_free);
  const Buffer pem(BIO_new(BIO_s_mem()), BIO_free);
  X509* const made = certificate.get();
  const bool done =
      made != nullptr && pem && subject != nullptr && X509_set_version(made, X509_VERSION_3) == 1 &&
      ASN1_INTEGER_set_int64(X509_get_serialNumber(made), own ? 1 : time(nullptr)) == 1 &&
      set_name(X509_get_issuer_name(made), kAuthorityName) &&
      set_name(X509_get_subject_name(made), own ? kAuthorityName : "Bobbin node " + random_hex(16)) &&
      ASN1_TIME_set_string_X509(X509_getm_notBefore(made), kLongAgo) == 1 &&
      (own ? ASN1_TIME_set_string_X509(X509_getm_notAfter(made), "99991231235959Z") == 1
           : X509_time_adj_ex(X509_getm_notAfter(made), kNodeDays, 0, nullptr) != nullptr) &&
      add_constraints(made, own ? "critical,CA:TRUE,pathlen:0" : "critical,CA:FALSE") &&
      X509_set_pubkey(made, subject) == 1 && X509_sign(made, authority, nullptr) > 0 &&
      PEM_write_bio_X509(pem.get(), made) == 1 &&
      (own || PEM_write_bio_PrivateKey(pem.get(), subject, nullptr, nullptr, 0, nullptr, nullptr) == 1);
  if (!done) return fail("OpenSSL could not make a certificate");
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(pem.get(), &bytes);
  return std::string(bytes, size);
}

Result<std::string> read_file(const std::string& path) {
  return context(read_all(TRY(open_path(path, O_RDONLY)), kMaxPemBytes), path);
}

Result<Buffer> read_pem(const std::string& path) {
  const std::string bytes = TRY(read_file(path));
  Buffer pem(BIO_new(BIO_s_mem()), BIO_free);
  if (!pem || BIO_write(pem.get(), bytes.data(), static_cast<int>(bytes.size())) <= 0)
    return fail(path, " is empty");
  return pem;
}

Result<Certificate> read_certificate(const std::string& path) {
  Certificate certificate(PEM_read_bio_X509(TRY(read_pem(path)).get(), nullptr, nullptr, nullptr), X509_free);
  if (!certificate) return fail(path, " holds no certificate");
  return certificate;
}

// With no passphrase given, OpenSSL would ask the terminal for one.
Result<> check_key_of(const Certificate& certificate, const std::string& path) {
  char passphrase = '\0';
  const Key key(PEM_read_bio_PrivateKey(TRY(read_pem(path)).get(), nullptr, nullptr, &passphrase),
                EVP_PKEY_free);
  if (key && X509_check_private_key(certificate.get(), key.get()) == 1) return {};
  return fail(path, " lacks the private key of its certificate");
}

Result<> write_file(const std::string& path, std::string_view content, std::vector<std::string>& changes) {
  TRY(replace_file(path, content));
  changes.push_back("wrote " + path);
  return {};
}

Result<ClusterKey> key_to_join(const std::string& path) {
  const Fd file = TRY(path == "-" ? own(dup(STDIN_FILENO), "read standard input")
                                  : own(open(path.c_str(), O_RDONLY | O_CLOEXEC), "open ", path));
  return context(read_all(file, checkpoint::kMaxKeyFileBytes).and_then(ClusterKey::parse), "--join ", path);
}

// A key that gives way is kept, since only it opens the checkpoints that it sealed.
Result<ClusterKey> settle_key(const std::optional<std::string>& join, std::vector<std::string>& changes) {
  const auto present = read_file(paths::cluster_key());
  if (!join && !failed_with(present, ENOENT))
    return context(present.and_then(ClusterKey::parse), paths::cluster_key(),
                   " (`--join` takes another node's copy)");
  const ClusterKey key =
      TRY(join ? key_to_join(*join)
               : ClusterKey::parse(text(checkpoint::kKeyFileStart, random_hex(checkpoint::kKeyDigits))));
  if (present == key.file()) return key;
  if (present) TRY(write_file(text(paths::cluster_key(), ".before-", time(nullptr)), *present, changes));
  TRY(write_file(paths::cluster_key(), key.file(), changes));
  return key;
}

}  // namespace

Result<> check_node_certificate(int days) {
  const Certificate authority = TRY(read_certificate(paths::cluster_certificate()));
  const Certificate node = TRY(read_certificate(paths::node_credentials()));
  if (X509_verify(node.get(), X509_get0_pubkey(authority.get())) != 1)
    return fail(paths::node_credentials(), " is another cluster's");
  TRY(check_key_of(node, paths::node_credentials()));
  int days_left = 0;
  int seconds_left = 0;
  ASN1_TIME_diff(&days_left, &seconds_left, nullptr, X509_get0_notAfter(node.get()));
  if (days_left < 0 || seconds_left < 0) return fail(paths::node_credentials(), " has expired");
  return days_left < days ? fail(paths::node_credentials(), " expires in ", days_left, " days") : Result<>();
}

Result<std::vector<std::string>> prepare_cluster(const std::optional<std::string>& join) {
  std::vector<std::string> changes;
  mkdir(paths::keys_directory().c_str(), 0755);
  TRY(open_trusted(paths::keys_directory(), kDirectory));
  const Key authority = TRY(authority_key(TRY(settle_key(join, changes))));
  const std::string certificate = TRY(certify(authority.get(), authority.get()));
  if (read_file(paths::cluster_certificate()) != certificate)
    TRY(write_file(paths::cluster_certificate(), certificate, changes));
  if (check_node_certificate(kRenewalDays)) return changes;
  const Key node(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"), EVP_PKEY_free);
  TRY(write_file(paths::node_credentials(), TRY(certify(node.get(), authority.get())), changes));
  return changes;
}

}  // namespace bobbin::admin
