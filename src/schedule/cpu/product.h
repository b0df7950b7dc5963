/* A batch of matrix products with a fused epilogue, in register tiles. Matmul and convolution both come down to it. */
#ifndef TENON_SCHEDULE_CPU_PRODUCT_H
#define TENON_SCHEDULE_CPU_PRODUCT_H

#include "schedule/cpu/tile.h"
#include "schedule/kernel.h"

typedef struct Product Product;

struct Product {
    Sym batch, row, column; /* variables; their extents are the product's sizes */
    /* The left matrix is read in place: a row starts at left[left_offset], in terms of batch and row. */
    const Buffer *left;
    Sym left_offset;
    Depth depth;
    /* The right matrices are packed into panels: while compiling if they are constant, else by a stage of their own. */
    const Value *right;
    Sym right_batches, right_batch; /* how many there are, and the one that `batch` uses */
    Shape right_depth;              /* the steps of `depth`, as axes that suit locate_right */
    Index (*locate_right)(const Kernel *kernel, Sym batch, const Sym *step, Sym column);
    Index result; /* of the contraction, in terms of the three variables, with its flat offset */
    const char *name;
};

/* How a product is cut into tiles and tasks. */
typedef struct ProductPlan {
    TileShape tile;
    int64_t block_tiles; /* the most tiles, down the rows, in a task; each task has one panel */
    int64_t chunks;      /* parts of the depth, so that a part of the panel stays in cache while the tiles pass */
    bool panel_major;    /* consecutive tasks share a panel, rather than rows */
    double cycles;       /* on one core */
} ProductPlan;

/* What planning needs to know. A symbolic size is planned for as a typical one. */
typedef struct ProductSizes {
    Sym batches, rows, columns;
    Depth depth;
    int64_t row_floats; /* the memory that one more row of the left matrix takes */
    int64_t run;        /* rows come in runs of this many that are evenly spaced in memory; 0 if all are */
} ProductSizes;

ProductPlan product_plan(const Target *target, const ProductSizes *sizes);
void schedule_product(Kernel *kernel, const Product *product, const ProductPlan *plan);

#endif
