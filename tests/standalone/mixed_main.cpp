// Runs only the part that was built for the oldest CPU, with the others linked in.
extern "C" bool on_sse2();

int main() { return on_sse2() ? 0 : 1; }
