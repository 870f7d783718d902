// What tch lacks for a GPU: streams, events, asynchronous copies and CUDA graphs.
//
// It needs no CUDA header and links no CUDA library, so one binary runs on libtorch's CPU build and on its CUDA build.
// Streams and events go through libtorch's interface for any device. Graphs have no such interface, so their functions
// are looked up by name in whichever libtorch has been loaded.

#include <ATen/Context.h>
#include <ATen/core/Tensor.h>
#include <c10/core/AutogradState.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/Event.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <dlfcn.h>

#include <cstddef>
#include <utility>

#include "../guarded.h"

namespace {

c10::impl::VirtualGuardImpl cuda() {
  return c10::impl::VirtualGuardImpl(c10::kCUDA);
}

c10::Stream current_stream() {
  return cuda().getStream(cuda().getDevice());
}

template <typename Signature>
Signature* find(const char* symbol) {
  void* address = dlsym(RTLD_DEFAULT, symbol);
  TORCH_CHECK(address, "this libtorch has no CUDA graphs");
  return reinterpret_cast<Signature*>(address);
}

using PoolId = std::pair<unsigned long long, unsigned long long>;

// Room for an at::cuda::CUDAGraph, which takes under 200 bytes in libtorch 2.11.
struct Graph {
  alignas(std::max_align_t) std::byte storage[1024];
};

struct GraphFunctions {
  // at::cuda::graph_pool_handle, and the methods of at::cuda::CUDAGraph.
  PoolId (*new_pool)() = find<PoolId()>("_ZN2at4cuda17graph_pool_handleEv");
  void (*construct)(Graph*, bool) = find<void(Graph*, bool)>("_ZN2at4cuda9CUDAGraphC1Eb");
  void (*destruct)(Graph*) = find<void(Graph*)>("_ZN2at4cuda9CUDAGraphD1Ev");
  void (*capture_begin)(Graph*, PoolId, int) =
      find<void(Graph*, PoolId, int)>("_ZN2at4cuda9CUDAGraph13capture_beginESt4pairIyyE21cudaStreamCaptureMode");
  void (*capture_end)(Graph*) = find<void(Graph*)>("_ZN2at4cuda9CUDAGraph11capture_endEv");
  void (*replay)(Graph*) = find<void(Graph*)>("_ZN2at4cuda9CUDAGraph6replayEv");

  // The CUDA runtime's.
  int (*stream_is_capturing)(void*, int*) = find<int(void*, int*)>("cudaStreamIsCapturing");
  int (*stream_begin_capture)(void*, int) = find<int(void*, int)>("cudaStreamBeginCapture");
  int (*stream_end_capture)(void*, void**) = find<int(void*, void**)>("cudaStreamEndCapture");
  int (*graph_destroy)(void*) = find<int(void*)>("cudaGraphDestroy");
  int (*clear_last_error)() = find<int()>("cudaGetLastError");
};

const GraphFunctions& graphs() {
  static const GraphFunctions functions;
  return functions;
}

// cudaStreamCaptureModeThreadLocal, and cudaStreamCaptureStatusActive.
constexpr int THREAD_LOCAL_CAPTURE = 1;
constexpr int CAPTURE_IS_ACTIVE = 1;

struct IgnoreWarnings : c10::WarningHandler {
  void process(const c10::Warning&) override {}
};

}  // namespace

extern "C" {

const char* spar_stream_new(int device, bool is_high_priority, int64_t* id) {
  return guarded([&] { *id = cuda().getStreamFromGlobalPool(c10::Device(c10::kCUDA, device), is_high_priority).id(); });
}

// Makes a device and one of its streams this thread's current ones. `id` then holds the stream that was current.
const char* spar_stream_exchange(int device, int64_t* id) {
  return guarded([&] {
    const c10::Device target(c10::kCUDA, device);
    cuda().setDevice(target);
    *id = cuda().exchangeStream(c10::Stream(c10::Stream::UNSAFE, target, *id)).id();
  });
}

const char* spar_event_record(c10::Event** event) {
  return guarded([&] {
    c10::Event recorded(c10::kCUDA);
    recorded.record(current_stream());
    *event = new c10::Event(std::move(recorded));
  });
}

const char* spar_event_wait(const c10::Event* event) {
  return guarded([&] { event->synchronize(); });
}

void spar_event_free(c10::Event* event) {
  delete event;
}

const char* spar_copy_async(const at::Tensor* to, const at::Tensor* from) {
  return guarded([&] { to->copy_(*from, /*non_blocking=*/true); });
}

const char* spar_release_cached_memory() {
  return guarded([] {
    auto* allocator = dynamic_cast<c10::DeviceAllocator*>(c10::GetAllocator(c10::kCUDA));
    if (allocator) allocator->emptyCache();
  });
}

at::NoTF32Guard* spar_tf32_forbid() {
  return new at::NoTF32Guard;
}

void spar_tf32_restore(at::NoTF32Guard* guard) {
  delete guard;
}

void spar_keep_autograd_on_this_thread() {
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
}

const char* spar_graph_pool_new(PoolId* pool) {
  return guarded([&] { *pool = graphs().new_pool(); });
}

// Starts to capture the current stream. If `graph` is set, it must be ended or abandoned, even after an error.
const char* spar_graph_begin(const PoolId* pool, Graph** graph) {
  return guarded([&] {
    auto made = std::make_unique<Graph>();
    graphs().construct(made.get(), /*keep_graph=*/false);
    *graph = made.release();
    graphs().capture_begin(*graph, *pool, THREAD_LOCAL_CAPTURE);
  });
}

// After an error, the graph must be abandoned.
const char* spar_graph_end(Graph* graph) {
  return guarded([&] {
    int status = 0;
    graphs().stream_is_capturing(current_stream().native_handle(), &status);
    TORCH_CHECK(status == CAPTURE_IS_ACTIVE, "the capture was invalidated");
    graphs().capture_end(graph);
  });
}

const char* spar_graph_replay(Graph* graph) {
  return guarded([&] { graphs().replay(graph); });
}

const char* spar_graph_free(Graph* graph) {
  return guarded([&] {
    graphs().destruct(graph);
    delete graph;
  });
}

// Cleans up after a failed capture, and frees the graph.
//
// libtorch takes its allocators and its random generator out of capture mode only when a capture ends well. So this
// ends the failed capture through the CUDA runtime, and gives libtorch an empty one to end in its place. If even that
// fails, the graph is leaked, since an allocator may still refer to it.
const char* spar_graph_abandon(Graph* graph) {
  return guarded([&] {
    void* stream = current_stream().native_handle();
    void* partial = nullptr;
    graphs().stream_end_capture(stream, &partial);
    if (partial) graphs().graph_destroy(partial);
    graphs().clear_last_error();
    graphs().stream_begin_capture(stream, THREAD_LOCAL_CAPTURE);
    IgnoreWarnings ignore;
    const c10::WarningUtils::WarningHandlerGuard while_empty(&ignore);
    graphs().capture_end(graph);
    graphs().destruct(graph);
    delete graph;
  });
}

// NVRTC opens its built-ins by name alone, and PyTorch's wheel keeps them where the loader does not look.
// Once they are loaded, the name is enough.
void spar_load_nvrtc_builtins() {
  Dl_info c10;
  if (!dladdr(reinterpret_cast<void*>(&c10::WarningUtils::get_warning_handler), &c10)) return;
  const std::string path = c10.dli_fname;
  const std::string folder = path.substr(0, path.rfind('/'));
  for (const char* place : {"/../../nvidia/cu13/lib/", "/"}) {
    if (dlopen((folder + place + "libnvrtc-builtins.so.13.0").c_str(), RTLD_LAZY)) return;
  }
}
}
