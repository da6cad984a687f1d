# Serves one function of the user's to r_bridge.py. A line on stdin says that a request is in the
# message file, and a marked line on stdout that the reply is.
local({
  arguments <- commandArgs(trailingOnly = TRUE)
  message_path <- arguments[1]
  reply_marker <- arguments[2]
  source(arguments[3], local = TRUE)
  open_untracked <- file
  untracked_prefixes <- paste0(c(R.home(), .libPaths(), tempdir()), "/")
  working_directory <- getwd()
  reported_keys <- new.env()
  reported_packages <- "base"
  usage <- character() # Alternating kinds and names, sent with the next reply.

  record_paths <- function(kind, paths) {
    if (!is.character(paths)) return()
    for (path in path.expand(paths[!is.na(paths) & nzchar(paths)])) {
      if (!grepl("^(/|\\\\|[A-Za-z]:)", path)) path <- file.path(getwd(), path)
      if (any(startsWith(paste0(path, "/"), untracked_prefixes))) next
      key <- substr(paste(kind, path), 1, 2000)
      if (is.null(reported_keys[[key]])) {
        reported_keys[[key]] <- TRUE
        usage <<- c(usage, kind, path)
      }
    }
  }
  # A connection with no mode yet counts as read. If it is written, shared_files.py detects that.
  record_connection <- function(description, mode) {
    record_paths(if (grepl("^[wa]", mode)) "write" else "read", description)
  }
  record_command <- function(command) usage <<- c(usage, "command", paste(command, collapse = " "))
  prepend_call <- function(name, prefix) {
    patched <- get(name, baseenv())
    body(patched) <- call("{", prefix, body(patched))
    unlockBinding(name, baseenv())
    assign(name, patched, baseenv())
    lockBinding(name, baseenv())
  }
  for (name in c("file", "gzfile", "bzfile", "xzfile")) {
    prepend_call(name, bquote(.(record_connection)(description, open)))
  }
  for (name in c("list.files", "dir")) prepend_call(name, bquote(.(record_paths)("directory", path)))
  prepend_call("system", bquote(.(record_command)(command)))
  prepend_call("system2", bquote(.(record_command)(c(command, args))))
  refuse_quit <- function(...) stop("quit() was called", call. = FALSE)
  attach(list(quit = refuse_quit, q = refuse_quit), name = "irtsim", warn.conflicts = FALSE)

  # A package installed from a directory or from git can change under the same version.
  get_version <- function(package) {
    if (package == "R") return(R.version.string)
    fields <- suppressWarnings(utils::packageDescription(package, encoding = NA))
    if (!is.list(fields)) return("")
    is_released <- !is.null(fields$Repository) || !is.null(fields$Priority)
    if (is_released) fields$Version else paste0(fields$Version, " (", fields$Built, ")")
  }

  # r_bridge.py recognises a missing file or package by R's English message.
  select_english <- function() {
    if (Sys.getenv("LANGUAGE") != "en") {
      Sys.setenv(LANGUAGE = "en")
      invisible(Sys.setlocale("LC_CTYPE", Sys.getlocale("LC_CTYPE")))
      try(bindtextdomain(NULL), silent = TRUE) # Flushes cached translations, from R 4.2.
    }
  }

  # `result` is evaluated here, lazily, so that its errors and warnings are caught.
  send_reply <- function(result) {
    select_english()
    first_warning <- character()
    outcome <- tryCatch(
      withCallingHandlers(list("value", result), warning = function(condition) {
        first_warning <<- c(first_warning, enc2utf8(conditionMessage(condition)))[1]
        invokeRestart("muffleWarning")
      }),
      error = function(error) list("failure", enc2utf8(conditionMessage(error)), class(error))
    )
    for (package in setdiff(c("R", loadedNamespaces()), reported_packages)) {
      reported_packages <<- c(reported_packages, package)
      version <- get_version(package)
      usage <<- c(usage, "package", paste(package, version))
    }
    connection <- open_untracked(message_path, "wb")
    serialize(list(outcome, first_warning, enc2utf8(usage)), connection, xdr = FALSE, version = 2)
    close(connection)
    usage <<- character()
    while (sink.number()) sink()
    cat(reply_marker, "\n", sep = "")
    flush(stdout())
  }

  analysis <- NULL
  rng_kinds <- NULL
  load_function <- function(path, name) {
    suppressWarnings(set.seed(0))
    record_paths("read", c(".Rprofile", ".Renviron"))
    lines <- sub("^\ufeff", "", readLines(path, warn = FALSE, encoding = "UTF-8"))
    script <- parse(text = lines, srcfile = basename(path), encoding = "UTF-8")
    suppressPackageStartupMessages(eval(script, globalenv()))
    rng_kinds <<- RNGkind()
    functions <- Filter(is.function, as.list(globalenv()))
    analysis <<- functions[[name]]
    lapply(functions, function(f) lapply(formals(args(f)), function(default) NULL))
  }
  # Each replication uses the kinds of generator that the script chose, such as L'Ecuyer-CMRG.
  call_function <- function(data, options) {
    suppressWarnings(set.seed(data$seed, rng_kinds[1], rng_kinds[2], rng_kinds[3]))
    if (isNamespaceLoaded("parallel") && .Platform$OS.type == "unix") parallel::mc.reset.stream()
    do.call(function(...) analysis(data, ...), options)
  }

  requests <- open_untracked("stdin", "r")
  while (length(byte_count <- readLines(requests, 1))) {
    connection <- open_untracked(message_path, "rb")
    request <- unserialize(readBin(connection, "raw", as.numeric(byte_count)))
    close(connection)
    setwd(working_directory)
    if (!is.null(request$file)) {
      send_reply(plain(load_function(request$file, request$name)))
    } else if (!is.null(request$data)) {
      send_reply(plain(call_function(request$data, request$options)))
    } else {
      send_reply(unname(vapply(request$packages, get_version, "")))
    }
  }
})
