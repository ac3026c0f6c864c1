/* SPDX-License-Identifier: GPL-2.0 */
/* cppcheck reads no system headers, and cannot parse a loop that it does not know. */
#define mnl_attr_for_each(attr, message, offset) \
	for (attr = first_attr(message, offset); attr; attr = next_attr(attr))
#define mnl_attr_for_each_nested(attr, nest) mnl_attr_for_each(attr, nest, 0)
#define json_object_object_foreach(object, key, value) \
	for (void *key = 0, *value = 0; next_member(object, &key, &value);)
