/* The shared library of dynamic.cpp. */

int library_apply(int (*function)(int), int argument) { return function(argument) + function(argument - 1); }
