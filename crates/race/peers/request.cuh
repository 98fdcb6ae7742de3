// The options of the race's sampling requests. Their twins are in src/suites/sampling.rs.
#pragma once

constexpr float TEMPERATURE = 0.8f, TOP_P = 0.9f, MIN_P = 0.05f;

// What a peer with several modes returns for a variant past its last.
constexpr cudaError_t NO_SUCH_MODE = cudaErrorNotSupported;
