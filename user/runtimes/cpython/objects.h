/* Python objects. Each function takes any address, and gives 0 or nothing for what is not so. */
#pragma once

#include "runtimes/cpython/cpython.h"

/* The word at this offset from the end of the object's header. */
uint64_t cpython_field(const struct cpython *python, uint64_t object, uint64_t offset);
/* A reference in a frame. From 3.14, its low bits are a tag. */
uint64_t cpython_untag(uint64_t reference);

uint64_t cpython_references(const struct cpython *python, uint64_t object);

uint64_t cpython_type_of(const struct cpython *python, uint64_t object);
struct peeked_text cpython_name_of_type(const struct cpython *python, uint64_t type);
uint64_t cpython_base_of(const struct cpython *python, uint64_t type);
/* The size of the type's instances, without their header. */
uint64_t cpython_size_of(const struct cpython *python, uint64_t type);
/* Where in an instance one of its type's __slots__ lies, from the start of its header. */
uint64_t cpython_slot_offset(const struct cpython *python, uint64_t type, const char *name);

/* "_thread.RLock". A class that is written in Python has no module in its name. */
struct peeked_text cpython_type_name(const struct cpython *python, uint64_t object);
bool cpython_has_type(const struct cpython *python, uint64_t object, const char *name);
/* Whether the name of its type, or of a base of that, begins so. */
bool cpython_inherits(const struct cpython *python, uint64_t object, const char *prefix);

/* As UTF-8, or NULL. The caller frees it. */
char *cpython_string(const struct cpython *python, uint64_t string);
bool cpython_string_is(const struct cpython *python, uint64_t string, const char *ascii);
/* Never NULL. The caller owns it. */
GByteArray *cpython_bytes(const struct cpython *python, uint64_t bytes);
uint64_t cpython_unsigned(const struct cpython *python, uint64_t integer);
bool cpython_is_true(const struct cpython *python, uint64_t boolean);
uint64_t cpython_tuple_length(const struct cpython *python, uint64_t tuple);
uint64_t cpython_tuple_item(const struct cpython *python, uint64_t tuple, uint64_t index);

struct cpython_function {
    uint64_t code;
    uint64_t globals;
    uint64_t closure; /* a tuple of cells, or 0 */
};

struct cpython_function cpython_function_of(const struct cpython *python, uint64_t function);
/* The object that a built-in method is bound to, if the method has this name. */
uint64_t cpython_builtin_self(const struct cpython *python, uint64_t method, const char *name);

/*
 * From names to objects: a dictionary's items, or the attributes of anything else, with those of
 * its classes. The caller owns it.
 */
GHashTable *cpython_members(const struct cpython *python, uint64_t object);
/* The value in the instance's own dictionary. */
uint64_t cpython_attribute(const struct cpython *python, uint64_t instance, const char *name);
uint64_t cpython_item(const struct cpython *python, uint64_t dictionary, const char *name);
bool cpython_first_key_is(const struct cpython *python, uint64_t dictionary, const char *name);
/* The name under which they have the value, or NULL. The caller frees it. */
char *cpython_attribute_name(const struct cpython *python, uint64_t instance, uint64_t value);
char *cpython_key_name(const struct cpython *python, uint64_t dictionary, uint64_t value);
