#include "helper/devices/filter.h"

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace bobbin::cgroups {
namespace {

// A dev_t has 12 bits and 20. Beyond them, devices.deny would read all ones as a wildcard.
constexpr uint32_t kMaxMajor = (1U << 12) - 1;
constexpr uint32_t kMaxMinor = (1U << 20) - 1;

enum Register : uint8_t { kVerdict, kAccess, kKind, kMajor, kMinor };

bpf_insn load(Register target, size_t offset) {
  return {BPF_LDX | BPF_MEM | BPF_W, target, kAccess, static_cast<int16_t>(offset), 0};
}

bpf_insn skip_unless(Register source, uint32_t value, int16_t instructions) {
  return {BPF_JMP | BPF_JNE | BPF_K, source, 0, instructions, static_cast<int32_t>(value)};
}

bpf_insn set_verdict(bool allowed) { return {BPF_ALU64 | BPF_MOV | BPF_K, kVerdict, 0, 0, allowed ? 1 : 0}; }

// The low half of access_type is the device's kind; the high half, what is being done to it.
std::vector<bpf_insn> deny_program(const std::vector<Device>& devices) {
  const bpf_insn leave{BPF_JMP | BPF_EXIT, 0, 0, 0, 0};
  std::vector<bpf_insn> program;
  for (const Device& device : devices) {
    const uint32_t kind = device.kind == DeviceKind::kBlock ? BPF_DEVCG_DEV_BLOCK : BPF_DEVCG_DEV_CHAR;
    // Loading afresh for each device keeps the verifier from having to follow every combination of tests.
    program.insert(program.end(), {load(kKind, offsetof(bpf_cgroup_dev_ctx, access_type)),
                                   {BPF_ALU | BPF_AND | BPF_K, kKind, 0, 0, 0xffff},
                                   load(kMajor, offsetof(bpf_cgroup_dev_ctx, major)),
                                   load(kMinor, offsetof(bpf_cgroup_dev_ctx, minor)),
                                   skip_unless(kKind, kind, 4),
                                   skip_unless(kMajor, device.major_number, 3),
                                   skip_unless(kMinor, device.minor_number, 2),
                                   set_verdict(false),
                                   leave});
  }
  program.insert(program.end(), {set_verdict(true), leave});
  return program;
}

// The kernel wants every byte that a command does not use to be zero.
bpf_attr blank_attributes() {
  bpf_attr attributes;
  std::memset(&attributes, 0, sizeof attributes);
  return attributes;
}

long bpf(bpf_cmd command, bpf_attr& attributes) {
  return syscall(SYS_bpf, command, &attributes, sizeof attributes);
}

Result<Fd> load_program(const std::vector<bpf_insn>& program) {
  bpf_attr attributes = blank_attributes();
  attributes.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
  attributes.insn_cnt = program.size();
  attributes.insns = reinterpret_cast<uintptr_t>(program.data());
  attributes.license = reinterpret_cast<uintptr_t>("Apache-2.0");
  return own(bpf(BPF_PROG_LOAD, attributes), "load a device filter");
}

// A filter that was attached with BPF_F_ALLOW_OVERRIDE gives way to any beneath it, so that adding one there
// could allow a device.
Result<> refuse_if_filter_would_yield(const Place& place) {
  for (std::string path = place.path; path != ".";) {
    path = split_path(path).parent;
    const Cgroup above = TRY(place.hierarchy->open(path));
    bpf_attr attributes = blank_attributes();
    attributes.query.target_fd = above.directory().get();
    attributes.query.attach_type = BPF_CGROUP_DEVICE;
    TRY(check(bpf(BPF_PROG_QUERY, attributes), "list the device filters of ", path));
    if (attributes.query.prog_cnt > 0 && (attributes.query.attach_flags & BPF_F_ALLOW_MULTI) == 0)
      return fail("the device filter of ", place.hierarchy->mount, "/", path, " cannot be added to");
  }
  return {};
}

// With BPF_F_ALLOW_MULTI, an access needs the consent of every filter from here to the root.
Result<> attach_filter(const Place& place, const Cgroup& cgroup, const std::vector<Device>& devices) {
  TRY(refuse_if_filter_would_yield(place));
  const Fd program = TRY(load_program(deny_program(devices)));
  bpf_attr attributes = blank_attributes();
  attributes.target_fd = cgroup.directory().get();
  attributes.attach_bpf_fd = program.get();
  attributes.attach_type = BPF_CGROUP_DEVICE;
  attributes.attach_flags = BPF_F_ALLOW_MULTI;
  return check(bpf(BPF_PROG_ATTACH, attributes), "attach a device filter");
}

Result<> write_rules(const Cgroup& cgroup, const std::vector<Device>& devices) {
  for (const Device& each : devices)
    TRY(cgroup.write("devices.deny",
                     text(name_of(each.kind), " ", each.major_number, ":", each.minor_number, " rwm")));
  return {};
}

}  // namespace

Result<> deny_devices(const Place& place, const Cgroup& cgroup, const std::vector<Device>& devices) {
  if (devices.size() > kMaxDeniedDevices)
    return fail(Cause::kInvalid, "at most ", kMaxDeniedDevices, " devices can be denied at once");
  for (const Device& each : devices) {
    if (each.major_number > kMaxMajor || each.minor_number > kMaxMinor)
      return fail(Cause::kInvalid, "no device has the numbers ", each.major_number, ":", each.minor_number);
  }
  return blame(Cause::kCgroup,
               context(cgroup.is_v2() ? attach_filter(place, cgroup, devices) : write_rules(cgroup, devices),
                       "cgroup ", place.absolute()));
}

}  // namespace bobbin::cgroups
