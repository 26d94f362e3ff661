// Serve one request from host.py: describe the operators, or run one step of one of them on a node.

namespace aicore_host {

static std::map<std::string, std::string> facts;  // about the chip, from platform.py

static gert::Tensor* read_tensor() {
    auto* tensor = new gert::Tensor;
    tensor->type_ = ge::DataType(read_number());
    tensor->format_.format = ge::Format(read_number());
    for (int64_t rank = read_number(); rank--;) tensor->MutableOriginShape().AppendDim(read_number());
    tensor->MutableStorageShape() = tensor->GetOriginShape();
    if (read_number()) tensor->data_ = read_bytes().data_;
    return tensor;
}

static void read_anchors(gert::Anchors& anchors) {
    for (int64_t declarations = read_number(); declarations--;) {
        anchors.declarations.push_back({anchors.tensors.size(), size_t(read_number())});
        for (size_t count = anchors.declarations.back().count; count--;) anchors.tensors.push_back(read_tensor());
    }
}

static gert::ContinuousVector read_list() {
    const size_t length = read_number();
    return {length, read_bytes().data_};
}

static const void* read_attribute() {
    const int64_t depth = read_number();  // of lists within lists
    if (depth == 0) return read_bytes().data_;
    if (depth == 1) return new gert::ContinuousVector(read_list());
    auto* lists = new gert::ContinuousVectorVector;
    for (int64_t count = read_number(); count--;) lists->lists_.push_back(read_list());
    return lists;
}

static gert::ComputeNodeInfo& read_node() {
    for (int64_t count = read_number(); count--;) {
        std::string& fact = facts[read_text()];
        fact = read_text();
    }
    auto& node = *(gert::ExtendedKernelContext::node_ = new gert::ComputeNodeInfo{read_text()});
    read_anchors(node.inputs);
    read_anchors(node.outputs);
    for (int64_t count = read_number(); count--;) node.attributes.values_.push_back(read_attribute());
    return node;
}

template <class Context>
static Context run(const char* name, const Step<Context>& step) {
    Context context;
    reply("Began", place(step.file, step.line) + ",\"step\":" + json(name));
    if (step.function && step.function(&context) != ge::GRAPH_SUCCESS) {
        fflush(stdout);
        _exit(0);
    }
    return context;
}

static std::string dims_of(const gert::Shape& shape) {
    return json(std::vector(&shape[0], &shape[0] + std::min(shape.GetDimNum(), shape.kMaxDimNum)));
}

static void infer_types(const gert::ComputeNodeInfo& node, const Functions& functions) {
    run("type inference", functions.infer_type);
    auto type_of = [](const gert::Tensor* output) { return json(output->type_); };
    reply("Types", "\"types\":[" + joined(node.outputs.tensors, type_of) + "]");
}

static void infer_shapes(const gert::ComputeNodeInfo& node, const Functions& functions) {
    run("shape inference", functions.infer_shape);
    auto shape_of = [](const gert::Tensor* output) { return dims_of(output->GetOriginShape()); };
    reply("Shapes", "\"shapes\":[" + joined(node.outputs.tensors, shape_of) + "]");
}

static void infer_largest_shapes(const gert::ComputeNodeInfo& node, const Functions& functions) {
    const auto context = run("shape range inference", functions.infer_range);
    size_t index = 0;
    auto largest = [&](const gert::Tensor*) { return dims_of(*context.GetOutputShapeRange(index++)->GetMax()); };
    reply("Shapes", "\"shapes\":[" + joined(node.outputs.tensors, largest) + "]");
}

static void tile(const gert::ComputeNodeInfo&, const Functions& functions) {
    if (functions.make_compile_info) gert::PlatformContext::compile_info_ = functions.make_compile_info();
    run("TilingParse", functions.parse);
    const auto context = run("tiling", functions.tiling);
    const auto* bytes = static_cast<const uint8_t*>(context.data_.GetData());
    const std::vector data(bytes, bytes + std::min(context.data_.GetDataSize(), context.data_.GetCapacity()));
    const std::vector workspaces(context.workspaces_, context.workspaces_ + context.workspace_count_);
    reply("Tiling", "\"key\":" + json(context.key_) + ",\"blocks\":" + json(context.blocks_) + ",\"workspaces\":" +
                        json(workspaces) + ",\"clears_outputs\":" + json(context.clears_outputs_) +
                        ",\"batch_mode\":" + json(context.schedule_mode_ == 1) + ",\"data\":" + json(data));
}

}  // namespace aicore_host

int64_t aicore::chip_fact(const char* name) { return std::stoll(aicore_host::facts.at(name)); }

bool fe::PlatFormInfos::GetPlatformRes(const std::string& section, const std::string& key, std::string& value) {
    const auto fact = aicore_host::facts.find(section + "/" + key);
    return fact != aicore_host::facts.end() && (value = fact->second, true);
}

int main() {
    using namespace aicore_host;
    const auto definitions = make_definitions();
    const std::string request = read_text();
    if (request == "describe") {
        describe(definitions);
    } else {
        const std::map<std::string, decltype(&tile)> steps = {
            {"types", infer_types}, {"shapes", infer_shapes}, {"largest shapes", infer_largest_shapes}, {"tile", tile}};
        const gert::ComputeNodeInfo& node = read_node();
        steps.at(request)(node, functions_of(node.type.c_str()));
    }
    fflush(stdout);
    _exit(0);
}
