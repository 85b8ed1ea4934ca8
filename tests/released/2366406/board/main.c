/* The checker as a program: `check [FIRST]`. On a board, call opgrid_check from your own main. */
#include <stdio.h>
#include <stdlib.h>

#include "cases.h"

static void print(const char *line) {
  fputs(line, stdout);
  fflush(stdout); /* so that a crash loses no line */
}

int main(int count, char **arguments) {
  int first = count > 1 ? atoi(arguments[1]) : 0;
  return opgrid_check(first > 0 ? first : 0, print) > 0;
}
