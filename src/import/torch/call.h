/* One node while it is translated: its arguments by name, as an operator's function reads them.
 *
 * A file leaves out arguments that have their defaults, so each reader is told the default. None counts as left out.
 * An argument that nothing has read is refused afterwards, so no overload is ever taken for another.
 *
 * Failure is sticky, as in the builder: a reader that fails returns NULL or a harmless number, and the function checks
 * builder->failed before it relies on what it has read. */
#ifndef TENON_IMPORT_TORCH_CALL_H
#define TENON_IMPORT_TORCH_CALL_H

#include "import/attributes.h"
#include "import/torch/operators.h"

/* An argument, or an element of one that is a list. */
typedef struct Item {
    Tensor *tensor; /* if it refers to a tensor or a computed number */
    DType dtype;    /* or else of `literal`; DTYPE_NONE for None */
    Scalar literal;
} Item;

typedef struct Argument {
    const char *name;
    Tagged json;
    LIST(Item) items;
    bool is_list, was_read;
} Argument;

struct Call {
    AttributeReader attributes; /* first, for call_fetch */
    TorchImporter *importer;
    Builder *builder;
    TorchWalk *walk;
    const void *detail;            /* of the operator's row */
    const TorchOperator *real_row; /* the operator's row, or for complex tensors the real row that it replaces */
    Argument *arguments;
    int argument_count;
    Names result_names;
    DType result_type, operand_type;
    Value *self;         /* the first argument, in the operands' type */
    bool has_added_axis; /* see call_axis */
    Tensors results;
};

/* Decodes an argument without resolving the tensors that it refers to. Their names go into `references`. */
void call_decode(Builder *builder, json_t *json, Argument *argument, Names *references);
/* An item as a tensor, or NULL for None. */
Tensor *call_item_tensor(Builder *builder, const Item *item);

/* NULL if it is left out. */
Argument *call_argument(Call *call, const char *name);
bool call_has(Call *call, const char *name);
/* `first` if the node has that argument, and otherwise `second`: overloads give one argument different names. */
const char *call_either(Call *call, const char *first, const char *second);
/* Marks an argument that does not affect inference as read. */
void call_ignore(Call *call, const char *name);
/* Fails because the module was in training mode. Returns NULL. */
Value *call_refuse_training(Call *call);

/* The first argument, as it is. */
Tensor *call_self(const Call *call);
/* A tensor or a number that must be present, as it is. */
Tensor *call_tensor(Call *call, const char *name);
Value *call_value(Call *call, const char *name);
/* The same in the operands' type. The second gives NULL if it is left out. */
Value *call_operand(Call *call, const char *name);
Value *call_optional(Call *call, const char *name);
/* `x` times an argument whose default is 1. */
Value *call_scaled(Call *call, Value *x, const char *name);
/* A list, in which None is NULL; and one that must have only tensors, at least one, in the operands' type. */
Tensors call_tensors(Call *call, const char *name);
ValueList call_operands(Call *call, const char *name);

/* The `fetch` of the call's AttributeReader. A number that is read through it must be known while compiling. */
bool call_fetch(AttributeReader *reader, const char *name, RawType type, RawAttribute *raw);

/* Integers that may be bound at run time. Those beyond any size are clamped. They are never NULL. */
Sym call_item_size(Call *call, const Item *item);
Sym call_size(Call *call, const char *name, int64_t otherwise);
Shape call_sizes(Call *call, const char *name);
/* The same, for sizes that must not be negative. */
Sym call_natural(Call *call, Sym size);
Shape call_shape(Call *call, const char *name);

/* The axis "dim" of the first argument. If that has rank 0, it gets an axis, which the results lose again. */
int call_axis(Call *call, int64_t otherwise);
/* attribute_axes, except that a tensor of rank 0 accepts 0 and -1, which then mean no axis. */
Ints call_axes(Call *call, const char *name, int rank);

/* What the program says of a result, and of the first argument. */
json_t *call_result_description(const Call *call, int index);
json_t *call_self_description(const Call *call);

/* Adds a result. Both return NULL, for the function to return. */
Value *call_yield(Call *call, Tensor *tensor);
Value *call_yield_value(Call *call, Value *value);

#endif
