// Takes every CUDA operation from libtorch's dispatcher, checks it, runs it on the CPU and puts it on the clock.

#include <torch/library.h>

#include <cmath>

#include "arithmetic.h"
#include "memory.h"

namespace stand_in {
namespace {

// Whether an operation only makes a view or allocates.
bool launches_nothing(const c10::FunctionSchema& schema) {
  const std::string& name = schema.name();
  if (name.starts_with("aten::empty") || name == "aten::resize_" || name == "aten::set_") return true;
  const c10::AliasInfo* alias = schema.returns().empty() ? nullptr : schema.returns()[0].alias_info();
  return alias && !alias->isWrite();
}

void spoil(const at::Tensor& tensor) {
  if (tensor.is_floating_point()) tensor.fill_(NAN);
}

// One operation. Its CUDA tensors are replaced by CPU tensors on the same memory, and its results are turned back.
class Call {
 public:
  Call(const c10::OperatorHandle& op, Stack arguments) : op(op), name(op.schema().name()), arguments(std::move(arguments)) {}

  Stack run() {
    expect_not_poisoned();
    const bool is_copy = name == "aten::copy_";
    const bool is_upload = is_copy && !arguments[1].toTensor().is_cuda();
    const bool is_download = is_copy && !arguments[0].toTensor().is_cuda();
    for (auto& value : arguments) move_to_host(value);
    if (launches_nothing(op.schema())) return on_device(computed());

    static std::atomic<long> kernels_left = number_from("STAND_IN_FAIL_AFTER", 1e18);
    TORCH_CHECK(kernels_left-- > 0, "CUDA error: an illegal memory access was encountered");
    expect_no_race();
    if (is_convolution(name)) invalidate_captures_of_other_threads();
    spend_launch_time();
    const double issued_at = now();
    const Stack results = computed();
    const Stack device_results = on_device(results);
    if (is_upload || is_download) {
      transfer(is_upload, issued_at);
    } else if (name == "aten::_local_scalar_dense") {
      wait_for(end_of(stream()));
    } else {
      launch(results, issued_at);
    }
    for (const auto& tensor : tensors_in(device_results)) {
      if (tensor.is_cuda()) last_write(tensor) = end_of(stream());
    }
    return device_results;
  }

 private:
  struct Operand {
    at::Tensor on_device;
    at::Tensor on_host;
  };

  const c10::OperatorHandle op;
  const std::string& name;
  Stack arguments;
  std::vector<Operand> operands;
  std::optional<c10::DeviceIndex> device;

  c10::Stream stream() const { return current_stream(device.value()); }

  Stack computed() const {
    Stack stack = arguments;
    compute(op, stack);
    return stack;
  }

  void move_to_host(c10::IValue& value) {
    if (value.isTensor()) {
      value = on_host(value.toTensor());
    } else if (value.isTensorList()) {
      std::vector<at::Tensor> list = value.toTensorVector();
      for (auto& tensor : list) tensor = on_host(tensor);
      value = list;
    } else if (value.isDevice()) {
      device = value.toDevice().has_index() ? value.toDevice().index() : current_device();
      value = c10::Device(c10::kCPU);
    }
  }

  at::Tensor on_host(const at::Tensor& tensor) {
    if (!tensor.defined()) return tensor;
    const bool is_copy = name == "aten::copy_";
    if (!tensor.is_cuda()) {
      TORCH_CHECK(is_copy || tensor.dim() == 0, "a CPU tensor among CUDA ones, in ", name);
      return tensor;
    }
    TORCH_CHECK(is_copy || !device || *device == tensor.device().index(), "two CUDA devices, in ", name);
    device = tensor.device().index();
    for (const auto& operand : operands) {
      if (operand.on_device.is_same(tensor)) return operand.on_host;
    }
    operands.push_back({tensor, host_view(tensor)});
    return operands.back().on_host;
  }

  Stack on_device(Stack results) const {
    for (auto& value : results) {
      if (value.isTensor() && value.toTensor().defined()) value = on_device(value.toTensor());
    }
    return results;
  }

  at::Tensor on_device(const at::Tensor& result) const {
    for (const auto& [original, view] : operands) {
      if (!view.is_same(result)) continue;
      // It was changed in place, or is an `out` argument. Either may have been resized.
      c10::TensorImpl* impl = original.unsafeGetTensorImpl();
      if (view.storage().data() != original.storage().data()) impl->set_storage_keep_dtype(adopt(view.storage(), *device));
      if (view.sizes() != original.sizes() || view.strides() != original.strides()) {
        impl->set_sizes_and_strides(view.sizes(), view.strides());
      }
      return original;
    }
    for (const auto& [original, view] : operands) {
      if (view.storage().is_alias_of(result.storage())) return with_storage(result, original.storage());
    }
    return name == "aten::copy_" ? result : with_storage(result, adopt(result.storage(), *device));
  }

  void expect_no_race() const {
    for (const auto& operand : operands) {
      const std::optional<Mark> write = last_write(operand.on_device);
      const bool is_safe = !write || write->stream == stream() || is_ordered(*write);
      TORCH_CHECK(is_safe, "a race between streams, in ", name);
    }
  }

  void transfer(bool is_upload, double issued_at) const {
    constexpr double BUS_BYTES_PER_SECOND = 50e9;
    if (is_capturing(stream())) fail_capture("the stand-in captures no transfers");
    const at::Tensor host = arguments[is_upload ? 1 : 0].toTensor();
    const double cost = slowdown() * (SHORTEST_KERNEL_SECONDS + host.nbytes() / BUS_BYTES_PER_SECOND);
    trace(stream(), is_upload ? "upload" : "download", std::to_string(host.nbytes()), cost);
    const Mark mark = enqueue(stream(), issued_at, cost);
    const bool is_asynchronous = arguments[2].toBool() && is_pinned(host.storage().data_ptr().get_deleter());
    if (!is_asynchronous) return wait_for(mark);
    if (is_upload) return;
    when_awaited(mark, [host, data = host.clone()] { host.copy_(data); });
    spoil(host);
  }

  void launch(const Stack& results, double issued_at) const {
    const std::string label = name + (is_rounded_to_tf32(name, arguments) ? ":tf32" : "");
    const std::vector<double> costs = kernel_costs(name, arguments, results);
    for (size_t index = 0; index < costs.size(); ++index) {
      const double cost = slowdown() * costs[index];
      if (is_capturing(stream())) {
        add_to_capture(index == 0 ? captured(results, cost) : CapturedKernel{label, cost, [] {}, [] {}});
        continue;
      }
      if (index > 0) spend_launch_time();
      trace(stream(), "kernel", label, cost);
      enqueue(stream(), issued_at, cost);
    }
  }

  // A replay reads and writes the same memory as the capture did.
  CapturedKernel captured(const Stack& results, double cost) const {
    const auto run = [op = op, arguments = arguments, results] {
      Stack fresh = arguments;
      compute(op, fresh);
      const std::vector<at::Tensor> targets = tensors_in(results);
      const std::vector<at::Tensor> sources = tensors_in(fresh);
      for (size_t index = 0; index < targets.size(); ++index) targets[index].copy_(sources[index]);
    };
    const auto spoil_results = [results] {
      for (const auto& tensor : tensors_in(results)) spoil(tensor);
    };
    return {name, cost, run, spoil_results};
  }
};

void run_on_cpu(const c10::OperatorHandle& op, Stack* stack) {
  Stack arguments = torch::jit::pop(*stack, op.schema().arguments().size());
  for (auto& result : Call(op, std::move(arguments)).run()) stack->push_back(std::move(result));
}

}  // namespace

TORCH_LIBRARY_IMPL(_, CUDA, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&run_on_cpu>());
}

// libtorch has generic versions of these, which would be chosen before the fallback and would look for CUDA's libraries.
TORCH_LIBRARY_IMPL(aten, CUDA, library) {
  for (const char* name : {"copy_", "convolution", "convolution_backward", "mse_loss"}) {
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<&run_on_cpu>());
  }
}

}  // namespace stand_in
