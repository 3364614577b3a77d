// Reads S3's replies, in which only the text of the innermost elements matters.
#pragma once

#include <weir.h>

// `path` is like "ListBucketResult/Contents/Key".
typedef void xml_visitor(void *context, const char *path, const char *text);

// False if the document is not whole and well formed. `visit` may have been called by then.
bool xml_walk(struct weir_bytes document, xml_visitor *visit, void *context);
// The text at `path`, to be freed. NULL if there is none or the document is malformed.
char *xml_text(struct weir_bytes document, const char *path);
