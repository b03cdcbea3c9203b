/* Pointers that calls return, directly and through a pointer to a function. */
#include "fields.h"

struct account {
    long id;
    long balance;
    long visits;
};

struct bank {
    long unused;
    struct account *(*find)(long id);
};

KEPT static struct account *find_account(long id)
{
    OBJECTS(struct account, accounts, COUNT);
    return &accounts[id];
}

KEPT static long visit(const struct bank *bank, long id)
{
    find_account(id)->visits++;     /* = account.visits */
    return bank->find(id)->balance; /* = bank.find account.balance */
}

PROGRAM
{
    OBJECTS(struct bank, bank, 1);

    bank->find = find_account;
    return visit(bank, hidden(5));
}
