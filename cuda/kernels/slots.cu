// What changes the sampler's slots, besides a draw: new requests, forks, and the verification of drafts.
#include <warpkit/device/sampling/set_slots.cuh>
#include <warpkit/device/sampling/verify.cuh>

using namespace warpkit::detail;

WARPKIT_KERNEL(sample_set_slots, SetSlotsArguments, (SET_SLOTS_THREADS), set_slots)
WARPKIT_KERNEL(verify_branch_slots, VerifyArguments, (MAX_DRAFT_NODES), branch_slots)
WARPKIT_KERNEL(verify_accept_drafts, VerifyArguments, (MAX_DRAFT_NODES), accept_drafts)
