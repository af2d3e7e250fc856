#!/bin/sh
# The targets for kernels that this processor can run, best first, as glibc's loader reports them.
ld.so --help | sed -n 's/^ *\(x86-64-v[34]\) (supported.*/\1/p'
echo generic
