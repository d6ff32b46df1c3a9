#include <vector>

#include "plugins/opencl/device.h"

namespace sightd::opencl {
namespace {

cl_mem handle_of(const gpu::Buffer* buffer) {
  return static_cast<const Buffer*>(buffer)->handle.get();
}

struct Kernel final : gpu::Kernel {
  explicit Kernel(Owned<cl_kernel> kernel) : handle(std::move(kernel)) {}

  bool allows_group(const gpu::Extent& group) const override {
    return static_cast<size_t>(group[0] * group[1]) <= largest_group &&
           static_cast<size_t>(group[0]) <= largest_sides[0] &&
           static_cast<size_t>(group[1]) <= largest_sides[1];
  }

  Owned<cl_kernel> handle;
  std::vector<Owned<cl_mem>> images;
  size_t largest_group = 1;
  std::array<size_t, 8> largest_sides{};
};

class Queue final : public gpu::Queue {
 public:
  explicit Queue(const Context& context)
      : context_(context),
        api_(context.api),
        handle_(create("clCreateCommandQueue", api_.clCreateCommandQueue,
                       api_.clReleaseCommandQueue, context.handle.get(), context.device, 0)) {}

  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue() override { api_.clFinish(handle_.get()); }

  std::unique_ptr<gpu::Kernel> bind(const gpu::Module& module, const std::string& name,
                                    std::span<const gpu::Value> arguments) override {
    auto kernel = std::make_unique<Kernel>(
        create("clCreateKernel", api_.clCreateKernel, api_.clReleaseKernel,
               static_cast<const Module&>(module).handle.get(), name.c_str()));
    kernel->largest_group = query<size_t>(api_.clGetKernelWorkGroupInfo, kernel->handle.get(),
                                          context_.device, CL_KERNEL_WORK_GROUP_SIZE);
    kernel->largest_sides = query<decltype(kernel->largest_sides)>(
        api_.clGetDeviceInfo, context_.device, CL_DEVICE_MAX_WORK_ITEM_SIZES);
    for (cl_uint index = 0; index < arguments.size(); ++index) {
      std::visit(
          [&](const auto& argument) {
            const auto value = plain(argument, *kernel);
            // NOLINTNEXTLINE(bugprone-sizeof-expression): a cl_mem is passed as the pointer it is.
            check(api_.clSetKernelArg(kernel->handle.get(), index, sizeof value, &value),
                  "clSetKernelArg");
          },
          arguments[index]);
    }
    return kernel;
  }

  void launch(const gpu::Kernel& kernel, const gpu::Extent& grid,
              const gpu::Extent& group) override {
    const std::array global{static_cast<size_t>(grid[0]), static_cast<size_t>(grid[1])};
    const std::array local{static_cast<size_t>(group[0]), static_cast<size_t>(group[1])};
    check(
        api_.clEnqueueNDRangeKernel(handle_.get(), static_cast<const Kernel&>(kernel).handle.get(),
                                    2, nullptr, global.data(), local.data(), 0, nullptr, nullptr),
        "clEnqueueNDRangeKernel");
  }

  // A fault in a kernel shows where it is waited for, and OpenCL promises nothing after one.
  void finish() override {
    check(api_.clFinish(handle_.get()), "clFinish", ErrorKind::kDeviceLost);
  }

  void access(const gpu::Buffer& buffer, size_t offset, size_t bytes, Access access,
              const std::function<void(std::byte*)>& use) override {
    cl_int status = CL_SUCCESS;
    void* memory = api_.clEnqueueMapBuffer(
        handle_.get(), handle_of(&buffer), CL_TRUE,
        access == Access::kRead ? CL_MAP_READ : CL_MAP_WRITE_INVALIDATE_REGION, offset, bytes, 0,
        nullptr, nullptr, &status);
    check(status, "clEnqueueMapBuffer", ErrorKind::kDeviceLost);
    use(static_cast<std::byte*>(memory));
    check(api_.clEnqueueUnmapMemObject(handle_.get(), handle_of(&buffer), memory, 0, nullptr,
                                       nullptr),
          "clEnqueueUnmapMemObject", ErrorKind::kDeviceLost);
  }

 private:
  static int32_t plain(int32_t value, Kernel& /*owner*/) { return value; }
  static float plain(float value, Kernel& /*owner*/) { return value; }
  static cl_mem plain(const gpu::Buffer* buffer, Kernel& /*owner*/) { return handle_of(buffer); }

  // An image over the buffer's own memory, so that the weights aren't there twice.
  cl_mem plain(const gpu::ImageView& view, Kernel& owner) const {
    const cl_image_format format{
        CL_RGBA,
        static_cast<cl_channel_type>(view.dtype == DType::kFloat16 ? CL_HALF_FLOAT : CL_FLOAT)};
    cl_image_desc description{};
    description.image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER;
    description.image_width =
        static_cast<const Buffer*>(view.buffer)->bytes / 4 / size_of(view.dtype);
    description.buffer = handle_of(view.buffer);
    owner.images.push_back(create("clCreateImage", api_.clCreateImage, api_.clReleaseMemObject,
                                  context_.handle.get(), CL_MEM_READ_ONLY, &format, &description,
                                  nullptr));
    return owner.images.back().get();
  }

  const Context& context_;
  const Api& api_;
  Owned<cl_command_queue> handle_;
};

}  // namespace

std::unique_ptr<gpu::Queue> create_queue(const Context& context) {
  return std::make_unique<Queue>(context);
}

}  // namespace sightd::opencl
