/* PyTorch's tensors, which can change and can share memory, in terms of the graph's values, which do neither.
 *
 * A view remembers how it was made from its base. Writing to it gives the base a new value, and any view of a base
 * that has changed is made again when it is next read. */
#ifndef TENON_IMPORT_TORCH_TENSOR_H
#define TENON_IMPORT_TORCH_TENSOR_H

#include "layers/broadcasting.h"

typedef enum { VIEW_RESHAPE, VIEW_TRANSPOSE, VIEW_SLICE, VIEW_BROADCAST, VIEW_GATHER } ViewKind;

typedef struct View {
    ViewKind kind;
    union {
        Shape shape; /* of a reshape, or of a broadcast, which keeps the rank */
        Ints permutation;
        SliceAttributes slice;
        struct {
            Value *indices;
            int axis;
            bool may_repeat; /* an index may occur twice */
        } gather;
    };
} View;

typedef struct Tensor {
    Value *value;            /* as of the last read; NULL for a weight that has had none */
    struct Tensor *parts[2]; /* of a complex tensor, which reads as its real part; otherwise NULL */
    struct Tensor *base;
    const View *view;
    const Value *made_from; /* the value that the base had then */
    int depth;              /* how many bases it has */
    const char *stored_as;  /* the qualified name of a weight */
    const char *input_name; /* the user's, if it is an input */
    bool may_be_state;      /* it is a weight that the program may change */
    bool is_written;
    bool is_captured;      /* it is a region's copy of a tensor outside, which a write would not reach */
    bool is_unknown;       /* it is a storage offset, or a number made from one, which only assertions may read */
    bool is_reinterpreted; /* its memory is also seen as another type, which a write would not reach */
    bool is_number;        /* it is a Python number, which has lower priority in type promotion */
} Tensor;

/* These pass on NULL, as the builder does. */
Tensor *tensor_create(Builder *builder, Value *value);
Tensor *tensor_complex(Builder *builder, Tensor *real, Tensor *imaginary);
/* A copy that shares no memory, cast to `dtype`. */
Tensor *tensor_copy(Builder *builder, Tensor *tensor, DType dtype);
Tensor *tensor_view(Builder *builder, Tensor *base, const View *view);
Tensor *tensor_reshape(Builder *builder, Tensor *base, const Shape *shape);
Tensor *tensor_transpose(Builder *builder, Tensor *base, const Ints *permutation);
Value *tensor_read(Builder *builder, Tensor *tensor);
/* Whether it, or a view that it was made from, may show one element of memory in several places. */
bool tensor_may_repeat(const Tensor *tensor);
/* `value` is converted to the tensor's type, and broadcast to its shape. */
void tensor_write(Builder *builder, Tensor *tensor, Value *value);
/* Fails because the program changes the weight `name`, which cannot be a state. */
void tensor_refuse_state(Builder *builder, const char *name);

#endif
