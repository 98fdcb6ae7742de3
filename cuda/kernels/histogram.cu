// Histograms. Names give the kind of bins and the width of the items.
#include <warpkit/device/histogram/histogram.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(histogram_integer_u8, HistogramArguments, (HISTOGRAM_MAX_THREADS), histogram<IntegerBins, u8>)
WARPKIT_KERNEL(histogram_integer_u16, HistogramArguments, (HISTOGRAM_MAX_THREADS), histogram<IntegerBins, u16>)
WARPKIT_KERNEL(histogram_integer_u32, HistogramArguments, (HISTOGRAM_MAX_THREADS), histogram<IntegerBins, u32>)
WARPKIT_KERNEL(histogram_integer_u64, HistogramArguments, (HISTOGRAM_MAX_THREADS), histogram<IntegerBins, u64>)
WARPKIT_KERNEL(histogram_even_u8, HistogramArguments, (HISTOGRAM_MAX_THREADS, 1), histogram<EvenBins, u8>)
WARPKIT_KERNEL(histogram_even_u16, HistogramArguments, (HISTOGRAM_MAX_THREADS, 1), histogram<EvenBins, u16>)
WARPKIT_KERNEL(histogram_even_u32, HistogramArguments, (HISTOGRAM_MAX_THREADS, 1), histogram<EvenBins, u32>)
WARPKIT_KERNEL(histogram_even_u64, HistogramArguments, (HISTOGRAM_MAX_THREADS, 1), histogram<EvenBins, u64>)
WARPKIT_KERNEL(histogram_rounded_u16, HistogramArguments, (HISTOGRAM_MAX_THREADS, 1), histogram<RoundedBins, u16>)
WARPKIT_KERNEL(histogram_rounded_u32, HistogramArguments, (HISTOGRAM_MAX_THREADS, 1), histogram<RoundedBins, u32>)
WARPKIT_KERNEL(histogram_exact_u8, HistogramArguments, (HISTOGRAM_MAX_THREADS, 1), histogram<ExactBins, u8>)
WARPKIT_KERNEL(histogram_exact_u16, HistogramArguments, (HISTOGRAM_MAX_THREADS, 1), histogram<ExactBins, u16>)
WARPKIT_KERNEL(histogram_exact_u32, HistogramArguments, (HISTOGRAM_MAX_THREADS, 1), histogram<ExactBins, u32>)
WARPKIT_KERNEL(histogram_exact_u64, HistogramArguments, (HISTOGRAM_MAX_THREADS, 1), histogram<ExactBins, u64>)
WARPKIT_KERNEL(histogram_edge_u8, HistogramArguments, (HISTOGRAM_MAX_THREADS), histogram<EdgeBins, u8>)
WARPKIT_KERNEL(histogram_edge_u16, HistogramArguments, (HISTOGRAM_MAX_THREADS), histogram<EdgeBins, u16>)
WARPKIT_KERNEL(histogram_edge_u32, HistogramArguments, (HISTOGRAM_MAX_THREADS), histogram<EdgeBins, u32>)
WARPKIT_KERNEL(histogram_edge_u64, HistogramArguments, (HISTOGRAM_MAX_THREADS), histogram<EdgeBins, u64>)
