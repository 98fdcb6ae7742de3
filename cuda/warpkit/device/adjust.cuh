// The sampler with histories, a mask or log-probabilities, in one launch.
//
// A row has a cluster that draws from its adjusted logits and, for log-probabilities, a second one that reports on its
// raw ones. The two are neighbours, so they run at about the same time and the row leaves memory once.
#pragma once
#include <warpkit/core/barrier.cuh>
#include <warpkit/device/adjusted_row.cuh>
#include <warpkit/device/report.cuh>
#include <warpkit/device/sample.cuh>

namespace warpkit::detail {

// A pointer is null if its option is off.
WARPKIT_MIRROR struct AdjustArguments {
  SampleArguments plain;  // Its shape is SHAPE_ROWS.
  HistoryTables histories;
  ReportArguments report;
  const u32* mask;
  u32* finished;  // Counts clusters, and starts and ends as zero.
};

// What has to wait for other clusters: rows that share a slot must all have read its history before it grows, and a
// token's log-probability needs both of its row's clusters.
template <class T>
WARPKIT_FN void conclude(const AdjustArguments& a) {
  const Shape& shape = a.plain.shape;
  for (u32 row = threadIdx.x; row - threadIdx.x < shape.count; row += blockDim.x) {
    const u32 token = row < shape.count ? a.plain.tokens[row] : NO_TOKEN;
    const u32 slot = row < shape.count ? a.plain.slot_index(row) : 0;
    const bool has_token = token != NO_TOKEN, reports = a.report.log_probs && row < shape.count;
    const T logit = reports && has_token ? static_cast<const T*>(a.plain.logits)[row * shape.stride + token] : T{};
    const ExpSum normalizer = reports && has_token ? a.report.normalizers[row] : ExpSum{};
    if (a.histories.marks) a.histories.add_to_output(has_token, slot, token);
    if (reports) a.report.log_probs[row] = has_token ? log_probability(f32(logit), normalizer) : from_bits<f32>(~0u);
  }
}

template <class T>
WARPKIT_FN void sample_with_options(const AdjustArguments& a) {
  __shared__ SampleStorage storage;
  __shared__ ReportStorage report_storage;
  const Cluster cluster = Cluster::launched();
  const Shape& shape = a.plain.shape;
  const u32 reports = a.report.normalizers != nullptr, row = cluster.index() >> reports, columns = shape.longest;
  await_previous_kernel();
  admit_next_kernel();

  if ((cluster.index() & reports) == 0) {
    const u32* mask = a.mask ? a.mask + u64(row) * div_ceil(columns, 32u) : nullptr;
    const auto view = [&](const T* logits, u32 length, u32 slot) {
      return AdjustedRow<T>({logits, length}, mask, a.histories, slot);
    };
    sample_row<AdjustedRow<T>>(a.plain, row, view, storage);
  } else if (columns > 0) {
    const LogitRow<T> raw(static_cast<const T*>(a.plain.logits) + row * shape.stride, columns);
    report_row<T>(a.report, row, {raw, cluster, storage.sieve}, report_storage);
  }

  const bool concludes = cluster.rank == 0 && (a.histories.marks || a.report.log_probs);
  if (concludes && is_last_block(a.finished, shape.count << reports)) conclude<T>(a);
}

}  // namespace warpkit::detail
