// PyTorch's c10d behind a C interface.

#include <c10/core/impl/VirtualGuardImpl.h>
#include <c10/util/env.h>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>
#ifdef USE_C10D_NCCL
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
#endif

#include <algorithm>
#include <cstring>

#include "../guarded.h"

using std::chrono::milliseconds;

struct Link {
  c10::intrusive_ptr<c10d::Store> store;
  c10::intrusive_ptr<c10d::Backend> gloo;
  // For tensors on a GPU, if it was asked for.
  c10::intrusive_ptr<c10d::Backend> nccl;
  milliseconds timeout;
};

extern "C" {

// With a listening socket, this process hosts the store and owns the socket. With -1 it is a client.
const char* spar_c10d_open(const char* host, uint16_t port, int listener, int64_t timeout_ms, Link** link) {
  return guarded([&] {
    c10d::TCPStoreOptions options;
    options.port = port;
    options.isServer = listener >= 0;
    options.waitWorkers = false;
    options.timeout = milliseconds(timeout_ms);
    if (listener >= 0) options.masterListenFd = listener;
    *link = new Link{c10::make_intrusive<c10d::TCPStore>(host, options), {}, {}, options.timeout};
  });
}

const char* spar_c10d_set(Link* link, const char* key, const uint8_t* value, size_t length) {
  return guarded([&] { link->store->set(key, std::vector<uint8_t>(value, value + length)); });
}

// Does not wait for the key. `length` holds the buffer's size, and then the value's, which is 0 if there is none.
const char* spar_c10d_get(Link* link, const char* key, uint8_t* buffer, size_t* length) {
  return guarded([&] {
    auto value = link->store->check({std::string(key)}) ? link->store->get(key) : std::vector<uint8_t>();
    *length = std::min(*length, value.size());
    std::copy_n(value.begin(), *length, buffer);
  });
}

// Connects every rank to every other, by the network interface if one is named and otherwise from the address.
// `nccl_device` is the GPU whose tensors go through NCCL, or -1.
const char* spar_c10d_connect(
    Link* link, const char* prefix, int rank, int size, const char* interface, const char* address, int nccl_device) {
  return guarded([&] {
    using Gloo = c10d::ProcessGroupGloo;
    auto under = [&](const char* name) {
      return c10::make_intrusive<c10d::PrefixStore>(std::string(prefix) + name, link->store);
    };
    auto options = Gloo::Options::create(link->timeout);
    options->threads = 1;
    options->devices.push_back(
        *interface ? Gloo::createDeviceForInterface(interface) : Gloo::createDeviceForHostname(address));
    link->gloo = c10::make_intrusive<Gloo>(under("/gloo"), rank, size, options);
    if (nccl_device < 0) return;
    // Otherwise NCCL would start on GPU 0 in every rank.
    const c10::Device device(c10::kCUDA, nccl_device);
    c10::impl::VirtualGuardImpl(c10::kCUDA).setDevice(device);
    // Otherwise a timeout is raised on NCCL's watchdog thread, which aborts the process before rank 0 can save.
    c10::utils::set_env("TORCH_NCCL_BLOCKING_WAIT", "1", /*overwrite=*/false);
#ifdef USE_C10D_NCCL
    auto nccl_options = c10d::ProcessGroupNCCL::Options::create();
    nccl_options->timeout = link->timeout;
    link->nccl = c10::make_intrusive<c10d::ProcessGroupNCCL>(under("/nccl"), rank, size, nccl_options);
    link->nccl->setBoundDeviceId(device);
#else
    throw std::runtime_error("this build has no NCCL");
#endif
  });
}

const char* spar_c10d_sum(Link* link, at::Tensor* tensor) {
  return guarded([&] {
    std::vector<at::Tensor> tensors{*tensor};
    (tensor->is_cuda() && link->nccl ? link->nccl : link->gloo)->allreduce(tensors)->wait();
  });
}

// From rank 0.
const char* spar_c10d_broadcast(Link* link, at::Tensor* tensor) {
  return guarded([&] {
    std::vector<at::Tensor> tensors{*tensor};
    link->gloo->broadcast(tensors)->wait();
  });
}

// Rank r gets row r of rank 0's `rows`, which is null on the others.
const char* spar_c10d_scatter(Link* link, const at::Tensor* rows, at::Tensor* own) {
  return guarded([&] {
    std::vector<at::Tensor> outputs{*own};
    std::vector<std::vector<at::Tensor>> inputs;
    if (rows) inputs.push_back(rows->unbind(0));
    link->gloo->scatter(outputs, inputs)->wait();
  });
}

// Ends NCCL together with the other ranks, once its work is done.
const char* spar_c10d_shut_down(Link* link) {
  return guarded([&] {
    if (link->nccl) link->nccl->shutdown();
    link->nccl.reset();
  });
}

void spar_c10d_close(Link* link) {
  // It was not shut down, so another rank may be gone, and waiting for it would hang.
  if (link->nccl) guarded([&] { link->nccl->abort(); });
  delete link;
}
}
