# Encode an R value as nested lists of doubles and strings with no attributes, which is all that
# `deserialise` in r_serialisation.py reads. The first element names the kind; `decode_value` reverses it.
plain <- local({
  encode_text <- function(x) enc2utf8(as.character(x))

  encode_vector <- function(x) {
    # Text goes as a factor's codes, so that NA stays distinct from "NA".
    type <- if (is.factor(x)) "factor" else typeof(x)
    codes <- if (is.character(x)) factor(x, unique(x[!is.na(x)])) else x
    labels <- if (is.null(dim(x))) list(names(x)) else unname(dimnames(x))
    list(
      "vector", type, as.double(codes), as.double(dim(x)), lapply(labels, encode_text),
      encode_text(levels(codes))
    )
  }

  encode_row_names <- function(frame) {
    if (.row_names_info(frame) < 0) return(NULL)
    row_names <- attr(frame, "row.names")
    if (is.character(row_names)) encode_text(row_names) else as.double(row_names)
  }

  encode <- function(x) {
    if (is.null(x)) return(NULL)
    if (inherits(x, "try-error")) x <- attr(x, "condition")
    if (inherits(x, "condition")) return(list("error", encode_text(conditionMessage(x))))
    if (is.list(x)) {
      names <- encode_text(names(x))
      elements <- lapply(unname(as.list(unclass(x))), encode)
      if (is.data.frame(x)) return(list("frame", names, elements, encode_row_names(x)))
      is_data_set <- !is.null(x[["responses"]]) && !is.null(x[["replicate"]])
      return(list(if (is_data_set) "data" else "list", names, elements))
    }
    if (is.numeric(x) || is.logical(x) || is.character(x) || is.factor(x)) return(encode_vector(x))
    list("other", encode_text(class(x)[1]))
  }
})
