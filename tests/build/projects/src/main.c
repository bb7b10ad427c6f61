void simulate(void);

int main(void) {
    simulate();
    return 0;
}
