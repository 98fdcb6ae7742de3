// SGLang's softmax, whose results are f32, and its draw, which also writes them. Both keep a row in registers.
//
// Buffers: logits, probabilities, tokens, a spare, a spare, each row's temperature. The variant counts the
// configurations that fit the length, from among those that SGLang would compile for the race's lengths.
#include <sampling/softmax_sample.cuh>

#include "problem.cuh"
#include "request.cuh"

template <class Arguments>
struct Configuration {
  void (*kernel)(Arguments);
  u32 threads, vectors, cluster;
};

template <class Arguments, size_t N>
cudaError_t launch(Problem& p, const Configuration<Arguments> (&configurations)[N], Arguments arguments) {
  i64 fitting = 0;
  for (const auto [kernel, threads, vectors, cluster] : configurations) {
    const u32 at_once = 4 * threads * cluster;
    if (p.length % 4 || (p.length + at_once - 1) / at_once != vectors || fitting++ < p.variant) continue;
    cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
    cudaLaunchAttribute attributes[] = {{cudaLaunchAttributeProgrammaticStreamSerialization},
                                        {cudaLaunchAttributeClusterDimension}};
    attributes[0].val.programmaticStreamSerializationAllowed = 1;
    attributes[1].val.clusterDim = {cluster, 1, 1};
    const cudaLaunchConfig_t config = {{cluster, u32(p.rows)}, threads, 0, p.stream, attributes, 1u + (cluster > 1)};
    return cudaLaunchKernelEx(&config, kernel, arguments);
  }
  return NO_SUCH_MODE;
}

template <class T, u32 THREADS, u32 VECTORS, u32 CLUSTER>
constexpr Configuration<sglang::SoftmaxParams> SOFTMAX = {sglang::softmax_kernel<true, THREADS, VECTORS, CLUSTER, T>,
                                                          THREADS, VECTORS, CLUSTER};

template <class T>
cudaError_t softmax(Problem& p) {
  const sglang::SoftmaxParams arguments = {p.at<T>(0),
                                           p.at<f32>(1),
                                           p.at<f32>(5),
                                           p.length,
                                           p.length,
                                           u32(p.length / 4),
                                           sglang::device::math::fast_mod_div_u32_t(1)};
  return launch(p,
                {SOFTMAX<T, 256, 10, 16>, SOFTMAX<T, 256, 19, 8>, SOFTMAX<T, 512, 5, 16>, SOFTMAX<T, 512, 10, 8>,
                 SOFTMAX<T, 512, 19, 4>, SOFTMAX<T, 256, 4, 16>, SOFTMAX<T, 256, 7, 8>, SOFTMAX<T, 256, 13, 4>,
                 SOFTMAX<T, 512, 4, 8>, SOFTMAX<T, 512, 13, 2>, SOFTMAX<T, 256, 1, 1>, SOFTMAX<T, 256, 4, 1>},
                arguments);
}

// EARLY is how many vectors' random numbers are made while the loads are in flight.
template <u32 VECTORS, u32 EARLY, u32 CLUSTER>
constexpr Configuration<sglang::SoftmaxSampleParams> DRAW = {
    sglang::softmax_sample_kernel<true, 256, VECTORS, EARLY, CLUSTER>, 256, VECTORS, CLUSTER};

cudaError_t draw_tokens(Problem& p) {
  sglang::SoftmaxSampleParams arguments = {p.at<f32>(0), p.at<f32>(1), p.at<f32>(5)};
  // Any k over 1 asks for a draw, and a temperature's bits are that.
  arguments.top_ks = p.at<i32>(5);
  arguments.topk_p = p.at<f32>(2), arguments.topk_index = p.at<i64>(3);
  arguments.input_stride = arguments.output_stride = p.length, arguments.num_vecs = p.length / 4;
  return launch(p, {DRAW<10, 3, 16>, DRAW<19, 0, 8>, DRAW<4, 3, 16>, DRAW<7, 4, 8>, DRAW<13, 0, 4>}, arguments);
}

PEER(softmax_f32, softmax<f32>)
PEER(softmax_bf16, softmax<bf16>)
PEER(draw, draw_tokens)
