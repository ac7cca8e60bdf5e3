#include "base/native_array.h"

/* The array is made of blocks of 16 elements, each of which is a binary tree. */
enum { BLOCK_SIZE = 16, NODE_HAS_LEFT = 1, NODE_HAS_RIGHT = 2, NODE_FLAG_BITS = 2 };

static uint32_t read_number(const struct pe_image *image, uint32_t rva, uint32_t width)
{
    uint32_t number = 0;
    bool is_read = width <= sizeof number && pe_read(image, (struct pe_range){rva, width}, &number);
    return is_read ? number : 0;
}

/* The number of trailing one bits in the first byte is the number of bytes that follow. */
uint32_t native_array_take_number(const struct pe_image *image, uint32_t *rva)
{
    uint32_t at = *rva;
    uint32_t size = 1 + (uint32_t)__builtin_ctz(~read_number(image, at, 1));
    *rva += size;
    return size > sizeof(uint32_t) ? read_number(image, at + 1, sizeof(uint32_t))
                                   : read_number(image, at, size) >> size;
}

bool native_array_find(const struct pe_image *image, uint32_t array, uint32_t index,
                       uint32_t *element)
{
    uint32_t base = array;
    uint32_t header = native_array_take_number(image, &base);
    uint32_t width = 1U << (header % (1U << NODE_FLAG_BITS));
    if (index >= header >> NODE_FLAG_BITS)
        return false;
    *element = base + read_number(image, base + width * (index / BLOCK_SIZE), width);
    for (uint32_t bit = BLOCK_SIZE / 2; bit > 0; bit /= 2) {
        uint32_t node_rva = *element;
        uint32_t node = native_array_take_number(image, element);
        if (!(node & (index & bit ? NODE_HAS_RIGHT : NODE_HAS_LEFT)))
            /* Without that child, the element exists only if this node is a leaf that holds its
             * index. */
            return node == (index % BLOCK_SIZE) << NODE_FLAG_BITS;
        if (index & bit)
            *element = node_rva + (node >> NODE_FLAG_BITS);
    }
    return true;
}
