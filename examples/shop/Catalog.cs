// The shop's products, which are fetched again when they are too old.
struct Product
{
    public int Id;
    public int Cents;
}

class Catalog
{
    const int Size = 85_000;

    readonly object gate = new();
    readonly TimeSpan lifetime;
    Product[] products = Fetch().ToArray();
    DateTime fetched = DateTime.UtcNow;

    public Catalog(TimeSpan lifetime) => this.lifetime = lifetime;

    public long Quote(int items)
    {
        lock (gate)
        {
            if (DateTime.UtcNow - fetched > lifetime)
                Refresh();
            long cents = 0;
            for (long item = 0; item < items; item++)
                cents += products[(int)(item * 7919 % products.Length)].Cents;
            return cents;
        }
    }

    void Refresh()
    {
        var distinct = new Product[Size];
        int count = 0;
        foreach (var product in Fetch())
        {
            int index = 0;
            while (index < count && distinct[index].Id != product.Id)
                index++;
            if (index == count)
                distinct[count++] = product;
        }
        products = distinct[..count];
        fetched = DateTime.UtcNow;
    }

    static IEnumerable<Product> Fetch() =>
        Enumerable.Range(0, Size).Select(id => new Product { Id = id, Cents = 100 + id % 900 });
}
