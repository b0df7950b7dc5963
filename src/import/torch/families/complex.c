/* ATen's operators on complex tensors. A node that reads or makes one is translated by a row here, or not at all. */
#include "import/torch/families/complex.h"

#include "layers/activation.h"
#include "layers/rearrange.h"

#include <string.h>

Complex complex_read(Call *call, Tensor *tensor) {
    Builder *builder = call->builder;
    Complex z = {build_cast(builder, tensor_read(builder, tensor), call->operand_type), NULL};
    if (z.real && tensor->parts[1])
        z.imaginary = build_cast(builder, tensor_read(builder, tensor->parts[1]), call->operand_type);
    return z;
}

static Value *zeros_like(Builder *builder, Value *x) {
    return x ? build_broadcast(builder, build_number(builder, x, 0), &x->shape) : NULL;
}

static Value *imaginary_part(Builder *builder, Complex z) {
    return z.imaginary ? z.imaginary : zeros_like(builder, z.real);
}

Value *complex_yield(Call *call, Complex z) {
    Builder *builder = call->builder;
    Value *imaginary = imaginary_part(builder, z);
    Value *real = imaginary ? broadcast_expand(builder, z.real, &imaginary->shape) : NULL;
    Tensor *second = real ? tensor_create(builder, broadcast_expand(builder, imaginary, &real->shape)) : NULL;
    return call_yield(call, tensor_complex(builder, tensor_create(builder, real), second));
}

static Value *part_of_packed(Builder *builder, Value *packed, int index) {
    int last = packed->shape.rank - 1;
    Value *part = build_slice_axis(builder, packed, last, sym_const(builder->pool, index), sym_const(builder->pool, 1));
    return rearrange_squeeze(builder, part, &(Ints){1, {last}});
}

Complex complex_unpack(Builder *builder, Value *packed) {
    if (!ensure_rank_at_least(builder, packed, 1, "the input"))
        return (Complex){0};
    Complex z = {part_of_packed(builder, packed, 0), NULL};
    z.imaginary = sym_is(packed->shape.dims[packed->shape.rank - 1], 1) ? NULL : part_of_packed(builder, packed, 1);
    return z;
}

Value *complex_pack(Builder *builder, Complex z) {
    if (builder->failed)
        return NULL;
    Ints last = {1, {z.real->shape.rank}};
    Value *parts[] = {rearrange_unsqueeze(builder, z.real, &last), NULL};
    parts[1] = z.imaginary ? rearrange_unsqueeze(builder, z.imaginary, &last) : NULL;
    return build_concat(builder, parts, z.imaginary ? 2 : 1, (int)last.at[0]);
}

static Complex self(Call *call) {
    return complex_read(call, call_self(call));
}

static Value *from_packed(Call *call) {
    return complex_yield(call, complex_unpack(call->builder, call->self));
}

static Value *to_packed(Call *call) {
    return complex_pack(call->builder, self(call));
}

static Value *one_part(Call *call) {
    Tensor *part = call_self(call)->parts[*(const int *)call->detail];
    return call_yield(call, part ? part : call_self(call));
}

static Value *from_parts(Call *call) {
    return complex_yield(call, (Complex){call->self, call_operand(call, "imag")});
}

static Value *yield_polar(Call *call, Value *length, Value *angle) {
    Builder *builder = call->builder;
    Value *real = broadcast_mul(builder, length, build_unary(builder, &op_cos, angle));
    return complex_yield(call, (Complex){real, broadcast_mul(builder, length, build_unary(builder, &op_sin, angle))});
}

static Value *polar(Call *call) {
    return yield_polar(call, call->self, call_operand(call, "angle"));
}

static Value *exponential(Call *call) {
    Complex z = self(call);
    Value *length = build_unary(call->builder, &op_exp, z.real);
    return yield_polar(call, length, imaginary_part(call->builder, z));
}

static Value *squared_length(Builder *builder, Complex z) {
    Value *square = broadcast_mul(builder, z.real, z.real);
    return z.imaginary ? broadcast_add(builder, square, broadcast_mul(builder, z.imaginary, z.imaginary)) : square;
}

static Value *length(Call *call) {
    return build_unary(call->builder, &op_sqrt, squared_length(call->builder, self(call)));
}

static Value *angle(Call *call) {
    Complex z = self(call);
    return activation_atan2(call->builder, imaginary_part(call->builder, z), z.real);
}

static Complex conjugate_of(Builder *builder, Complex z) {
    return (Complex){z.real, z.imaginary ? build_unary(builder, &op_neg, z.imaginary) : NULL};
}

static Value *conjugate(Call *call) {
    if (!call_self(call)->parts[0])
        return call_yield(call, call_self(call));
    return complex_yield(call, conjugate_of(call->builder, self(call)));
}

static Value *add(Call *call) {
    Builder *builder = call->builder;
    Complex a = self(call), b = complex_read(call, call_tensor(call, "other"));
    Value *real = broadcast_binary(builder, call->detail, a.real, call_scaled(call, b.real, "alpha"));
    Value *term = call_scaled(call, imaginary_part(builder, b), "alpha");
    return complex_yield(call,
                         (Complex){real, broadcast_binary(builder, call->detail, imaginary_part(builder, a), term)});
}

static Complex product(Builder *builder, Complex a, Complex b) {
    if (!a.imaginary && b.imaginary)
        return product(builder, b, a);
    Complex z = {broadcast_mul(builder, a.real, b.real), NULL};
    z.imaginary = a.imaginary ? broadcast_mul(builder, a.imaginary, b.real) : NULL;
    if (b.imaginary) {
        z.real = broadcast_sub(builder, z.real, broadcast_mul(builder, a.imaginary, b.imaginary));
        z.imaginary = broadcast_add(builder, z.imaginary, broadcast_mul(builder, a.real, b.imaginary));
    }
    return z;
}

static Value *multiply(Call *call) {
    Complex a = self(call);
    return complex_yield(call, product(call->builder, a, complex_read(call, call_tensor(call, "other"))));
}

static Value *divide(Call *call) {
    Builder *builder = call->builder;
    Complex a = self(call), b = complex_read(call, call_tensor(call, "other"));
    Value *divisor = b.imaginary ? squared_length(builder, b) : b.real;
    Complex z = b.imaginary ? product(builder, a, conjugate_of(builder, b)) : a;
    Value *real = broadcast_div(builder, z.real, divisor);
    return complex_yield(call, (Complex){real, broadcast_div(builder, imaginary_part(builder, z), divisor)});
}

static Value *as_usual(Call *call) {
    call->detail = call->real_row->detail;
    return call->real_row->translate(call);
}

/* Translates the node on only the real or the imaginary part of each data tensor. The other tensors are indices and
 * sizes. */
static Tensors on_one_part(const Call *whole, int part, bool all_are_data) {
    Builder *builder = whole->builder;
    Arena *arena = builder->context->arena;
    Call call = *whole;
    call.arguments = arena_copy(arena, whole->arguments, (size_t)(call.argument_count + 1) * sizeof(Argument));
    for (Argument *argument = call.arguments; argument < call.arguments + call.argument_count; argument++) {
        argument->items.at = arena_copy(arena, argument->items.at, (size_t)argument->items.count * sizeof(Item));
        for (Item *item = argument->items.at; item < argument->items.at + argument->items.count; item++)
            if (item->tensor && item->tensor->parts[part])
                item->tensor = item->tensor->parts[part];
            else if (part && strstr(argument->name, "value")) /* a real number to fill with */
                *item = (Item){NULL, DTYPE_I64, {0}};
            else if (item->tensor && part && (all_are_data || (whole->self && argument == call.arguments)))
                item->tensor = tensor_create(builder, zeros_like(builder, tensor_read(builder, item->tensor)));
    }
    call.self = whole->self ? build_cast(builder, tensor_read(builder, call_self(&call)), call.operand_type) : NULL;
    Value *result = builder->failed ? NULL : as_usual(&call);
    if (result)
        call_yield_value(&call, result);
    for (int i = 0; i < call.argument_count; i++)
        whole->arguments[i].was_read = call.arguments[i].was_read;
    return call.results;
}

/* For linear operators, which move, sum or convert the two parts independently. */
static Value *by_parts(Call *call) {
    Tensors reals = on_one_part(call, 0, call->detail), imaginaries = on_one_part(call, 1, call->detail);
    bool stays_complex = program_is_complex(call_result_description(call, 0));
    for (int i = 0; i < reals.count && i < imaginaries.count; i++)
        call_yield(call, stays_complex ? tensor_complex(call->builder, reals.at[i], imaginaries.at[i]) : reals.at[i]);
    return NULL;
}

static const bool all_data = true;

/* Those before FIRST_SHARED have no rows elsewhere. */
enum { FIRST_SHARED = 11 };
static const TorchOperator rows[] = {
    {"_conj", AS_GIVEN, conjugate, NULL},
    {"_conj_physical", AS_GIVEN, conjugate, NULL},
    {"angle", AS_WIDE, angle, NULL},
    {"complex", AS_RESULT, from_parts, NULL},
    {"conj", AS_GIVEN, conjugate, NULL},
    {"conj_physical", AS_GIVEN, conjugate, NULL},
    {"imag", AS_GIVEN, one_part, &(const int){1}},
    {"polar", AS_RESULT, polar, NULL},
    {"real", AS_GIVEN, one_part, &(const int){0}},
    {"view_as_complex", AS_GIVEN, from_packed, NULL},
    {"view_as_real", AS_GIVEN, to_packed, NULL},

    {"_assert_tensor_metadata", AS_GIVEN, as_usual, NULL},
    {"abs", AS_WIDE, length, NULL},
    {"add", AS_WIDE, add, &op_add},
    {"cat", NO_SELF, by_parts, &all_data},
    {"copy", AS_RESULT, by_parts, &all_data},
    {"div", AS_WIDE, divide, NULL},
    {"exp", AS_WIDE, exponential, NULL},
    {"mul", AS_WIDE, multiply, NULL},
    {"select_scatter", AS_GIVEN, by_parts, &all_data},
    {"slice_scatter", AS_GIVEN, by_parts, &all_data},
    {"stack", NO_SELF, by_parts, &all_data},
    {"sub", AS_WIDE, add, &op_sub},
    {"sym_size", AS_GIVEN, as_usual, NULL},
    {"wrap_with_autocast", NO_SELF, as_usual, NULL},
    {"wrap_with_set_grad_enabled", NO_SELF, as_usual, NULL},
    {"zeros", NO_SELF, by_parts, NULL},
#define LINEAR(name) \
    { name, AS_GIVEN, by_parts, NULL }
    LINEAR("_to_copy"),
    LINEAR("_unsafe_view"),
    LINEAR("alias"),
    LINEAR("chunk"),
    LINEAR("clone"),
    LINEAR("constant_pad_nd"),
    LINEAR("contiguous"),
    LINEAR("detach"),
    LINEAR("expand"),
    LINEAR("flatten"),
    LINEAR("flip"),
    LINEAR("full_like"),
    LINEAR("index"),
    LINEAR("index_select"),
    LINEAR("lift_fresh"),
    LINEAR("mT"),
    LINEAR("mean"),
    LINEAR("narrow"),
    LINEAR("neg"),
    LINEAR("pad"),
    LINEAR("permute"),
    LINEAR("repeat"),
    LINEAR("reshape"),
    LINEAR("resolve_conj"),
    LINEAR("roll"),
    LINEAR("select"),
    LINEAR("slice"),
    LINEAR("split"),
    LINEAR("squeeze"),
    LINEAR("sum"),
    LINEAR("to"),
    LINEAR("transpose"),
    LINEAR("type_as"),
    LINEAR("unflatten"),
    LINEAR("unsqueeze"),
    LINEAR("view"),
    LINEAR("zeros_like"),
#undef LINEAR
};

const TorchFamily torch_complex = {COMPLEX_PREFIX, rows, COUNT_OF(rows)};
const TorchFamily torch_only_complex = {"aten.", rows, FIRST_SHARED};
